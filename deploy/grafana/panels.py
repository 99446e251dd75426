"""The few kinds of panel that the dashboards are made of. `queries` map a legend to PromQL."""

import re
from string import ascii_uppercase

from grafana_foundation_sdk.builders import dashboard, prometheus, stat, timeseries
from grafana_foundation_sdk.builders.common import ReduceDataOptions, VizLegendOptions
from grafana_foundation_sdk.models.common import (
    BigValueColorMode,
    BigValueGraphMode,
    BigValueTextMode,
    DataSourceRef,
)
from grafana_foundation_sdk.models.dashboard import (
    Threshold,
    ThresholdsMode,
    ValueMap,
    ValueMappingResult,
    VariableRefresh,
    VariableSort,
)

PROMETHEUS = DataSourceRef(type_val="prometheus", uid="prometheus")


def _of_product(query: str) -> str:
    """With one store, the variable is empty, and so matches the series that have no such label."""
    return re.sub(
        r"\b(scarf_\w+)(\{)?",
        lambda found: f'{found[1]}{{product="$product"{", " if found[2] else "}"}',
        query,
    )


def product_chooser() -> dashboard.QueryVariable:
    return (
        dashboard.QueryVariable("product")
        .label("Product")
        .datasource(PROMETHEUS)
        .query("label_values(scarf_halted, product)")
        .refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(VariableSort.ALPHABETICAL_ASC)
    )


def chart(title: str, meaning: str, unit: str, queries: dict[str, str]) -> timeseries.Panel:
    panel = timeseries.Panel().title(title).description(meaning).datasource(PROMETHEUS)
    for letter, (legend, query) in zip(ascii_uppercase, queries.items(), strict=False):
        panel.with_target(
            prometheus.Dataquery().ref_id(letter).expr(_of_product(query)).legend_format(legend)
        )
    return panel.unit(unit).min(0).legend(VizLegendOptions().show_legend(True)).span(12).height(8)


def figures(title: str, meaning: str, legend: str, query: str, span: int) -> stat.Panel:
    """The present value of each series."""
    target = (
        prometheus.Dataquery().ref_id("A").expr(_of_product(query)).legend_format(legend).instant()
    )
    return (
        stat.Panel()
        .title(title)
        .description(meaning)
        .datasource(PROMETHEUS)
        .with_target(target)
        .reduce_options(ReduceDataOptions().calcs(["lastNotNull"]))
        .graph_mode(BigValueGraphMode.NONE)
        .thresholds(
            dashboard.ThresholdsConfig()
            .mode(ThresholdsMode.ABSOLUTE)
            .steps([Threshold(color="text")])
        )
        .no_value("unknown")
        .span(span)
        .height(4)
    )


def label(title: str, meaning: str, metric: str, name: str, span: int) -> stat.Panel:
    """The value of the label `name` on the series that is 1."""
    query = f"max by ({name}) ({metric}) == 1"
    return figures(title, meaning, "{{" + name + "}}", query, span).text_mode(BigValueTextMode.NAME)


def lamp(
    panel: stat.Panel, good: int, if_good: str, if_bad: str, otherwise: str = "red"
) -> stat.Panel:
    """Shows a gauge of 0 or 1 as a word on green, or on the colour `otherwise`."""
    words = {
        str(good): ValueMappingResult(text=if_good, color="green"),
        str(1 - good): ValueMappingResult(text=if_bad, color=otherwise),
    }
    return panel.mappings([ValueMap(options=words)]).color_mode(BigValueColorMode.BACKGROUND)
