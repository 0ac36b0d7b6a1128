"""The few shapes of panel that the dashboards are made of."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_uppercase
from typing import TypeVar

from grafana_foundation_sdk.builders import barchart, common, dashboard, prometheus, stat, table, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

from cephbench.controller.metrics.gauge import Gauge

SOURCE = model.DataSourceRef(type_val="prometheus", uid="${datasource}")
_Panel = TypeVar("_Panel", barchart.Panel, stat.Panel, table.Panel, timeseries.Panel)


@dataclass(frozen=True)
class Column:
    # None for a query that only brings a label into the table.
    title: str | None
    query: str
    unit: str = "none"


@dataclass(frozen=True)
class Selection:
    """The series of the resource that the dashboard's variables name."""

    matchers: str

    def __call__(self, gauge: Gauge, by: Sequence[str] = (), **equal: str) -> str:
        """`by` must tell all its series apart. The max then only joins what two Prometheus replicas or pods saw."""
        matchers = ", ".join([self.matchers, *(f'{label}="{value}"' for label, value in equal.items())])
        return f"max by ({', '.join(by)}) ({gauge.name}{{{matchers}}})"


def joined(query: str, label: str, parts: Sequence[str]) -> str:
    return f'label_join({query}, "{label}", " ", {", ".join(map(json.dumps, parts))})'


def worded(query: str) -> str:
    """Gives the counts their words, for a name that is joined from labels."""
    for label, words in (("clients", "$1 clients"), ("concurrency", "depth $1")):
        query = f'label_replace({query}, "{label}", "{words}", "{label}", "(.+)")'
    return query


def _framed(panel: _Panel, title: str, about: str, span: int, height: int) -> _Panel:
    return panel.title(title).description(about).datasource(SOURCE).span(span).height(height)


def _query(expression: str, index: int = 0) -> prometheus.Dataquery:
    return prometheus.Dataquery().datasource(SOURCE).expr(expression).ref_id(ascii_uppercase[index])


def _rows(expression: str, index: int = 0) -> prometheus.Dataquery:
    return _query(expression, index).instant().format(PromQueryFormat.TABLE)


def _step(name: str, **settings: object) -> model.DataTransformerConfig:
    return model.DataTransformerConfig(id_val=name, options=settings)


def _sorted_by_number(label: str) -> list[model.DataTransformerConfig]:
    return [
        _step("convertFieldType", conversions=[{"targetField": label, "destinationType": "number"}]),
        _step("sortBy", sort=[{"field": label}]),
    ]


def _legend() -> common.VizLegendOptions:
    legend = common.VizLegendOptions().show_legend(True).display_mode(options.LegendDisplayMode.LIST)
    return legend.placement(options.LegendPlacement.BOTTOM)


def _stat(title: str, about: str, span: int) -> stat.Panel:
    panel = _framed(stat.Panel(), title, about, span, 4).reduce_options(common.ReduceDataOptions().calcs(["last"]))
    return panel.color_mode(options.BigValueColorMode.NONE).graph_mode(options.BigValueGraphMode.NONE).no_value("-")


def number(title: str, about: str, query: str, unit: str = "none", span: int = 4) -> stat.Panel:
    return _stat(title, about, span).unit(unit).with_target(_query(query).instant())


def word(title: str, about: str, query: str, legend: str, span: int = 4) -> stat.Panel:
    panel = _stat(title, about, span).text_mode(options.BigValueTextMode.NAME)
    return panel.with_target(_query(query).instant().legend_format(legend))


def lines(title: str, about: str, unit: str, queries: dict[str, str], span: int = 8) -> timeseries.Panel:
    """`queries` are by legend. A gap stays a gap."""
    panel = _framed(timeseries.Panel(), title, about, span, 8).unit(unit).min(0).span_nulls(False).legend(_legend())
    for index, (legend, query) in enumerate(queries.items()):
        panel.with_target(_query(query, index).range().legend_format(legend))
    return panel


def bars(
    title: str, about: str, unit: str, query: str, *, group: str, bar: str, order: str | None = None, span: int = 8
) -> barchart.Panel:
    """A bar for each series, placed by two labels that together tell them apart. `order` holds a number."""
    steps = [
        *(_sorted_by_number(order) if order else [_step("sortBy", sort=[{"field": group}])]),
        _step("groupingToMatrix", rowField=group, columnField=bar, valueField="Value", emptyValue="null"),
    ]
    panel = _framed(barchart.Panel(), title, about, span, 9).unit(unit).min(0).legend(_legend())
    return panel.with_target(_rows(query)).transformations(steps)


def rows(title: str, about: str, labels: Sequence[str], columns: Sequence[Column], span: int = 24) -> table.Panel:
    """A row for each combination of labels. Grafana calls the value of query A "Value #A"."""
    values = {f"Value #{ascii_uppercase[index]}": column for index, column in enumerate(columns)}
    shown = [*labels, *(name for name, column in values.items() if column.title)]
    panel = _framed(table.Panel(), title, about, span, 9).no_value("-").filterable(True)
    for index, column in enumerate(columns):
        panel.with_target(_rows(column.query, index))
        if column.title:
            panel.override_by_name(column.title, [model.DynamicConfigValue("unit", column.unit)])
    arranged = _step(
        "organize",
        excludeByName=dict.fromkeys(["Time", *(name for name in values if name not in shown)], True),
        indexByName={name: index for index, name in enumerate(shown)},
        renameByName={name: column.title for name, column in values.items() if column.title},
    )
    return panel.transformations([_step("merge"), arranged])


def choice(label: str, series: str) -> dashboard.QueryVariable:
    variable = dashboard.QueryVariable(label).datasource(SOURCE).query(f"label_values({series}, {label})")
    return variable.refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED).sort(model.VariableSort.ALPHABETICAL_ASC)


def page(name: str, about: str, since: str, refresh: str) -> dashboard.Dashboard:
    others = dashboard.DashboardLink("cephbench").type(model.DashboardLinkType.DASHBOARDS).tags(["cephbench"])
    return (
        dashboard.Dashboard(f"cephbench / {name.capitalize()}")
        .uid(f"cephbench-{name}")
        .description(about)
        .tags(["cephbench"])
        .time(f"now-{since}", "now")
        .refresh(refresh)
        .link(others)
        .with_variable(dashboard.DatasourceVariable("datasource").type("prometheus"))
    )


def as_json(built: dashboard.Dashboard) -> str:
    finished = built.build()
    for number, panel in enumerate(finished.panels or (), 1):
        panel.id_val = number
    return JSONEncoder(sort_keys=True, indent=2).encode(finished) + "\n"
