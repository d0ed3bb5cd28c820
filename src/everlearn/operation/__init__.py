"""Running a model unattended: learning safely every night, and answers that one can act on."""
