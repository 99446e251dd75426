"""How hard the fuzzers try. With SCARF_FUZZ_EXAMPLES set, the examples are no longer fixed."""

import os

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st

# An even spread of places to damage, where Hypothesis's own draws would favour the first.
randoms = st.randoms(use_true_random=True)


def fuzzing(share=1.0):
    """Settings for a fuzzer that gets `share` of the usual number of examples."""
    asked = os.environ.get("SCARF_FUZZ_EXAMPLES")
    return settings(
        max_examples=max(1, round(share * int(asked or 50))),
        derandomize=not asked,
        phases=[Phase.explicit, Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
