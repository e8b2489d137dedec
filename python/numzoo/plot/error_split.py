"""Each format's squared error, split into clipping, underflow and rounding."""

import numpy as np
from matplotlib.ticker import PercentFormatter

from numzoo._errors import BadInput, check_choice
from numzoo._files import PathLike
from numzoo._frames import Results
from numzoo.plot.names import select_rows, shorten_formats
from numzoo.plot.style import (
    BLUE,
    COLUMN_WIDTH,
    LINE_HEIGHT,
    VERMILION,
    Figure,
    apply_style,
    create_figure,
    measure_text_width,
    save_figure,
)

_ROLES = "input", "weight", "bias", "output"
_CAUSES = {"clipping": VERMILION, "underflow": BLUE, "rounding": "#CCCCCC"}


@apply_style
def split(
    results: Results,
    path: PathLike | None = None,
    *,
    workload: str | None = None,
    role: str | None = None,
    width: float = COLUMN_WIDTH,
    force: bool = False,
) -> Figure:
    """The fractions of one role's squared error; by default, of the first role that has any."""
    if role is not None:
        check_choice("role", role, _ROLES)
    rows = select_rows(results, workload, True, average="mean")
    roles_with_error = [
        name for name in _ROLES if (rows[f"{name}_sqnr_db"] < np.inf).any()
    ]
    if not roles_with_error or role not in (None, *roles_with_error):
        raise BadInput(
            f"role={role!r}: expected a role to which some format gives an error; "
            f"these results have {', '.join(roles_with_error) or 'none'}"
        )
    role = role or roles_with_error[0]
    names, positions = shorten_formats(rows["format"]), np.arange(len(rows))
    figure, axes = create_figure(
        max(width, measure_text_width(names) + 1.7), 1.3 * LINE_HEIGHT * len(rows) + 0.6
    )
    start = np.zeros(len(rows))
    for cause, colour in _CAUSES.items():
        fraction = rows[f"{role}_{cause}_error"].fillna(0).to_numpy()
        axes.barh(
            positions, fraction, left=start, color=colour, label=cause, height=0.75
        )
        start = start + fraction
    axes.set_yticks(positions, names)
    axes.set(
        xlim=(0, 1),
        ylim=(len(rows) - 0.4, -0.6),
        xlabel=f"fraction of the {role}'s error",
    )
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    sqnr_axis = axes.secondary_yaxis("right")
    sqnr_axis.set_ticks(
        positions,
        [f"{sqnr:.1f} dB".replace("inf", "∞") for sqnr in rows[f"{role}_sqnr_db"]],
    )
    if (rows["workload"] == "all").all():
        sqnr_axis.set_ylabel("mean SQNR over workloads")
    for side in axes, sqnr_axis:
        side.tick_params(axis="y", length=0, pad=2)
    axes.legend(
        loc="lower right",
        bbox_to_anchor=(1, 1),
        ncols=3,
        borderaxespad=0,
        handlelength=1,
        columnspacing=0.8,
        handletextpad=0.4,
    )
    return save_figure(figure, path, force)
