"""The networks written the obvious way, for NumPy or PyTorch (`xp`), from a compiled network's parameter blocks."""


def mlp_probabilities(xp, p, x, masks=None):
    h = x * p["scale"] + p["shift"]
    layers = zip([p["first"], *p["hidden"]], [p["first_bias"], *p["hidden_bias"]], strict=True)
    for layer, (weights, bias) in enumerate(layers):
        h = (h @ weights + bias).clip(min=0) * (1 if masks is None else masks[layer])
    logits = h @ p["last"].T + p["last_bias"]
    odds = xp.exp(xp.hstack([0 * logits[:, :1], logits]))
    return odds / odds.sum(1)[:, None]


def forest_probabilities(xp, p, x, trees, depth):
    """Walks to each leaf in turn. A node's place in its level has one bit for each turn, the first turn lowest."""
    left = 1 / (1 + xp.exp(-((x * p["scale"] + p["shift"]) @ p["first"] + p["first_bias"])))
    votes, total = xp.exp(p["leaves"]) / xp.exp(p["leaves"]).sum(0), 0
    for leaf in range(2**depth):
        reach = 1
        for level in range(depth):
            node = (2**level - 1 + leaf % 2**level) * trees
            turn = left[:, node : node + trees]
            reach = reach * (1 - turn if leaf >> level & 1 else turn)
        total = total + reach @ votes[:, leaf * trees : (leaf + 1) * trees].T
    return total / trees


def loss(xp, probabilities, y):
    return -xp.log(probabilities[list(range(len(y))), list(y)]).mean()
