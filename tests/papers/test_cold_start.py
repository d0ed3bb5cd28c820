"""Why the paper's CLeAN starts poorly on UNSW-NB15."""

from dataclasses import replace

import numpy as np

from everlearn.papers.clean import protocol, settings
from everlearn.papers.data.folder import datasets
from everlearn.papers.data.intrusions import UNSW
from everlearn.papers.runs import Runner


def test_the_two_timestamps_cause_the_poor_start(shared_data, tmp_path):
    def after_two_experiences(data):
        methods = {"paper": settings.methods(data)["CLeAN", "finetune"]}
        return Runner(tmp_path, 1).run(protocol.run, data, methods)["paper"][0]["balanced"][1, -1]

    (data,) = datasets([UNSW], shared_data / "streams", [], lambda text: None)
    timeless = replace(data, x=np.ascontiguousarray(data.x[:, data.x.min(axis=0) < 1e9]))
    assert timeless.x.shape[1] == 51
    assert after_two_experiences(data) < 0.6 and after_two_experiences(timeless) > 0.95
