"""Writes the dashboards: `python -m deploy.grafana.generate [FOLDER]`.

They use Grafana's classic format, which the pinned image provisions from files.
"""

import sys
from pathlib import Path

from grafana_foundation_sdk.builders.dashboard import Dashboard, DashboardLink
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.dashboard import DashboardLinkType

from deploy.grafana.panels import chart, figures, label, lamp, product_chooser

FOLDER = Path(__file__).with_name("dashboards")
SHARE, NUMBER = "percentunit", "short"


def _rate(metric: str, by: str) -> str:
    return f"sum by ({by}) (rate({metric}[$__rate_interval]))"


def _quantiles(histogram: str, selector: str = "") -> dict[str, str]:
    buckets = _rate(f"{histogram}_bucket{selector}", "le")
    return {f"p{rank}": f"histogram_quantile({rank / 100}, {buckets})" for rank in (50, 90, 99)}


def _worst_features(metric: str) -> dict[str, str]:
    return {"{{feature}}": f"topk(10, max by (feature) ({metric}))"}


def _decisions() -> list:
    switch = figures("Stop switch", "While it is on, all is referred.", "", "max(scarf_halted)", 8)
    total = "sum by (decision) (increase(scarf_decisions_total[$__range]))"
    by_version = "model_version, decision"
    return [
        label("Champion", "The version that decides.", "scarf_champion_info", "model_version", 8),
        lamp(switch, 0, "off", "ON"),
        figures("Decisions", "In the chosen time.", "{{decision}}", total, 8).decimals(0),
        chart(
            "Decisions a second",
            "By action.",
            NUMBER,
            {"{{decision}}": _rate("scarf_decisions_total", "decision")},
        ),
        chart(
            "Abstention rate",
            "The share of the window referred, and the champion's usual share.",
            SHARE,
            {
                "window": "max(scarf_abstention_rate)",
                "expected": "max(scarf_expected_abstention_rate)",
            },
        ),
        chart(
            "Referrals a second",
            "By their first cause.",
            NUMBER,
            {"{{cause}}": _rate("scarf_referrals_total", "cause")},
        ),
        chart(
            "Severity",
            "In ordinary traffic each quantile sits near its own rank.",
            NUMBER,
            _quantiles("scarf_severity"),
        ),
        chart(
            "Decisions by version",
            "The champion's and a challenger's, a second.",
            NUMBER,
            {"{{model_version}} {{decision}}": _rate("scarf_decisions_total", by_version)},
        ),
        chart(
            "The challenger's share",
            "As it was set. Empty without a challenger.",
            SHARE,
            {"{{model_version}}": "max by (model_version) (scarf_challenger_share)"},
        ),
    ]


def _drift() -> list:
    alarms = figures(
        "Alarms",
        "Each needs a change that matters and is not chance.",
        "{{kind}}",
        "max by (kind) (scarf_drift_alarm)",
        24,
    )
    excess = "scarf_feature_missing_rate - scarf_feature_expected_missing_rate"
    return [
        lamp(alarms, 0, "quiet", "FIRING"),
        chart(
            "Features behind the alarms",
            "Empty while all is quiet.",
            NUMBER,
            {"{{kind}}: {{feature}}": "max by (kind, feature) (scarf_drift_feature)"},
        ),
        chart(
            "Population stability",
            "The score, and the ten least stable features. The alarm needs 0.2.",
            NUMBER,
            _worst_features("scarf_feature_psi") | {"the score": "max(scarf_probability_psi)"},
        ),
        chart(
            "Shift of the mean",
            "In Mahalanobis units. The alarm needs 0.25.",
            NUMBER,
            {"shift": "max(scarf_mean_shift)"},
        ),
        chart(
            "Far-out applications",
            "Past the gate's distance or range.",
            SHARE,
            {"window": "max(scarf_far_share)", "expected": "max(scarf_expected_far_share)"},
        ),
        chart(
            "Change in missing rate",
            "Against the reference, either way. The alarm needs 5 points.",
            SHARE,
            _worst_features(f"abs({excess})"),
        ),
        chart(
            "Unseen categories",
            "Values that training never saw.",
            SHARE,
            _worst_features("scarf_feature_unseen_rate"),
        ),
        chart(
            "Mahalanobis distance",
            "Of single applications.",
            NUMBER,
            _quantiles("scarf_mahalanobis_distance"),
        ),
        chart(
            "Missing features",
            "The share that single applications lack.",
            SHARE,
            _quantiles("scarf_missing_fraction"),
        ),
    ]


def _guarantee() -> list:
    limits, bounds = (f"max by (limit) (scarf_certificate_{kind})" for kind in ("limit", "bound"))
    doubts = "sum(max by (kind) (scarf_certificate_doubt))"
    challengers = "max by (model_version, state) (scarf_challenger_certificate_state) == 1"
    proved = "min(scarf_certificate_confirmed) * (1 - max(scarf_certificate_doubt))"
    return [
        label("Certificate", "`scarf monitor` says why.", "scarf_certificate_state", "state", 6),
        lamp(
            figures(
                "Evidence",
                "Green once outcomes prove the limit, with no doubt open.",
                "",
                proved,
                6,
            ),
            1,
            "confirmed",
            "not confirmed",
            otherwise="yellow",
        ),
        figures("Open doubts", "`scarf monitor` gives each.", "", doubts, 4),
        figures("Limits", "What was asked for.", "{{limit}}", limits, 4).unit(SHARE),
        figures("Bounds", "The upper bounds at certification.", "{{limit}}", bounds, 4).unit(SHARE),
        chart(
            "Bad rate of automatic approvals",
            "Predicted for the window, and observed past the outcome horizon.",
            SHARE,
            {
                "predicted": "max(scarf_predicted_bad_rate)",
                "observed": "max(scarf_observed_bad_rate)",
                "upper bound": "max(scarf_observed_bad_rate_bound)",
                "limit": 'max(scarf_certificate_limit{limit="max_bad_rate"})',
            },
        ),
        chart(
            "Predicted cost",
            "For each application in the window.",
            NUMBER,
            {"cost": "max(scarf_predicted_cost)"},
        ),
        chart(
            "Matured approvals",
            "Empty without an outcome horizon.",
            NUMBER,
            {"{{outcome}}": "max by (outcome) (scarf_matured_approvals)"},
        ),
        chart(
            "State over time",
            "1 for the state that applied.",
            NUMBER,
            {"{{state}}": "max by (state) (scarf_certificate_state) == 1"},
        ),
        chart(
            "The challenger's state",
            "Empty unless a challenger has a share.",
            NUMBER,
            {"{{model_version}} {{state}}": challengers},
        ),
    ]


def _downturn() -> list:
    cleared = figures("Evidence", "While the brake is on.", "", "max(scarf_brake_cleared)", 8)
    return [
        label("Early warning", "`scarf brake` says why.", "scarf_early_warning_state", "state", 8),
        figures("Brake", "The stress that it is set to, or 0.", "", "max(scarf_brake_stress)", 8),
        lamp(cleared, 1, "cleared", "not cleared", otherwise="transparent"),
        chart(
            "Arrears and the brake",
            "First arrears over those that the book's curve expects, and the brake's stress.",
            NUMBER,
            {"arrears": "max(scarf_early_warning_odds_ratio)", "brake": "max(scarf_brake_stress)"},
        ),
        chart(
            "Projected bad rate",
            "Of the open automatic approvals, if defaults follow arrears.",
            SHARE,
            {
                "projected": "max(scarf_projected_bad_rate)",
                "limit": 'max(scarf_certificate_limit{limit="max_bad_rate"})',
            },
        ),
        chart(
            "Referrals",
            "The share of the window that was referred, and the share that the brake refers.",
            SHARE,
            {"all": "max(scarf_abstention_rate)", "by the brake": "max(scarf_brake_referral_rate)"},
        ),
    ]


def _review() -> list:
    length, age = "max(scarf_review_queue_length)", "max(scarf_review_queue_age_seconds)"
    above = "max(scarf_review_above_prediction)"

    def bad_rate(cases: str, decision: str) -> object:
        query = f'max by (figure) (scarf_review_bad_rate{{decision="{decision}"}})'
        meaning = "Past the horizon, with the 95% interval. No estimate if over 5% lack an outcome."
        return chart(f"Bad rate of approved {cases}", meaning, SHARE, {"{{figure}}": query})

    return [
        figures("Open referrals", "The count stops at 10,000.", "", length, 8),
        figures("Longest wait", "Of the oldest open referral.", "", age, 8).unit("s"),
        lamp(
            figures("Defaults of people's approvals", "Unknown without a horizon.", "", above, 8),
            0,
            "no alarm",
            "ABOVE PREDICTION",
        ),
        chart("The queue", "Open referrals that have not lapsed.", NUMBER, {"open": length}),
        chart(
            "Waits",
            "Until the first verdict, and of the oldest case that has none.",
            "s",
            {"{{rank}}": "max by (rank) (scarf_review_wait_seconds)", "oldest open": age},
        ),
        chart(
            "Notices",
            "Declines that have no notice yet. Each count stops at 1,000.",
            NUMBER,
            {"due": "max(scarf_notices_due)", "late": "max(scarf_notices_late)"},
        ),
        chart(
            "Referrals approved",
            "Among the latest verdicts.",
            SHARE,
            {"approved": "max(scarf_review_approval_rate)"},
        ),
        chart(
            "Override rate",
            "The share of the latest automatic approvals, and declines, that a person reversed.",
            SHARE,
            {"{{decision}}": "max by (decision) (scarf_review_override_rate)"},
        ),
        bad_rate("referrals", "refer"),
        bad_rate("declines", "decline"),
        chart(
            "Bad loans that review catches",
            "If the model is right. Outcomes cannot show how many good applicants it turns away.",
            SHARE,
            {"{{figure}}": "max by (figure) (scarf_review_catches)"},
        ),
        chart(
            "Matured loans that a person approved",
            "By the automatic decision and the outcome.",
            NUMBER,
            {"{{decision}} {{outcome}}": "max by (decision, outcome) (scarf_review_loans)"},
        ),
    ]


def _health() -> list:
    parts = {
        "Service": 'up{job="scarf"}',
        "Ledger": "scarf_ledger_up",
        "Store": "scarf_store_up",
        "Monitor": "scarf_monitor_up",
    }
    return [
        *(
            lamp(
                figures(part, "Down if any replica says so.", "", f"min({metric})", 6),
                1,
                "up",
                "DOWN",
            )
            for part, metric in parts.items()
        ),
        chart(
            "Calls a second",
            "By route.",
            "reqps",
            {"{{route}}": _rate("scarf_requests_total", "route")},
        ),
        chart(
            "Replies a second",
            "By status.",
            "reqps",
            {"{{status}}": _rate("scarf_requests_total", "status")},
        ),
        chart(
            "Time to decide",
            "For one application, with its commit.",
            "s",
            _quantiles("scarf_request_duration_seconds", '{route="/decide"}'),
        ),
        chart(
            "Time to scrape",
            "Most of it is the monitor's.",
            "s",
            {"{{instance}}": 'scrape_duration_seconds{job="scarf"}'},
        ),
    ]


def dashboards() -> dict[str, str]:
    """The JSON of each file."""
    files = {}
    for name, title, panels in (
        ("decisions", "Decisions and abstention", _decisions()),
        ("drift", "Drift and missingness", _drift()),
        ("guarantee", "The guarantee", _guarantee()),
        ("downturn", "Early warning and the brake", _downturn()),
        ("review", "Review", _review()),
        ("health", "Service health", _health()),
    ):
        others = DashboardLink("SCARF").type(DashboardLinkType.DASHBOARDS).tags(["scarf"])
        board = Dashboard(title).uid(f"scarf-{name}").tags(["scarf"])
        board.link(others.keep_time(True).include_vars(True)).with_variable(product_chooser())
        for number, panel in enumerate(panels, start=1):
            board.with_panel(panel.id(number))
        built = board.refresh("10s").time("now-1h", "now").build()
        files[f"{name}.json"] = JSONEncoder(sort_keys=True, indent=1).encode(built) + "\n"
    return files


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if sys.argv[1:] else FOLDER
    for file_name, text in dashboards().items():
        (folder / file_name).write_text(text)
