import gc
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from numba.core.dispatcher import Dispatcher

from scarf_core.costs import Cost
from scarf_core.scorer import Scorer
from tests.lenders_models import imported_version
from tests.models import loan_table, small_version
from training.settings import CostSettings


def loaded_kernels():
    kernels = [own for own in gc.get_objects() if issubclass(type(own), Dispatcher)]
    return {(own.__name__, str(types)) for own in kernels for types in own.signatures}


def answer_after_warm_up(model, rows):
    scorer = Scorer(model)
    warm = loaded_kernels()
    answers = scorer.answer(rows) + scorer.answer(rows[:1])
    return {answer["decision"] for answer in answers}, loaded_kernels() - warm


def test_no_decision_waits_for_a_kernel_to_compile():
    """At these costs the warm-up's blank row would be approved, and so needs no reasons."""
    lenient = CostSettings(bad_approval=Cost(2.0), review=Cost(0.6))
    models = small_version(costs=lenient).model, imported_version().model
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        for decided, late in fresh.map(answer_after_warm_up, models, [loan_table().rows] * 2):
            assert decided == {"approve", "decline", "refer"}
            assert not late
