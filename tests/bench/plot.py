"""A line plot with a logarithmic x axis, as SVG."""

import math
from xml.sax.saxutils import escape

WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 760, 380, 70, 190, 45, 55
COLOURS = ["#c2410c", "#1d4ed8", "#047857", "#7e22ce"]


def _text(x, y, text, anchor="middle", colour="#333"):
    place = f'x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}"'
    return f'<text {place} fill="{colour}">{escape(text)}</text>'


def _line(x1, y1, x2, y2, colour):
    return f'<path d="M{x1:.0f} {y1:.0f}L{x2:.0f} {y2:.0f}" stroke="{colour}"/>'


def _round_step(most):
    """1, 2 or 5 times a power of ten, giving at most six steps."""
    power = 10 ** max(0, math.floor(math.log10(most)) - 1)
    return next(power * n for n in (1, 2, 5, 10, 20) if power * n * 6 >= most)


def line_plot(title, x_label, series):
    """`series` maps a name to {x: Samples}. Whiskers show each point's minimum and maximum."""
    xs = sorted({x for points in series.values() for x in points})
    most = max(max(ys) for points in series.values() for ys in points.values())
    step = _round_step(most)
    levels = range(0, math.ceil(most) + step, step)

    def x_of(x):
        return LEFT + 15 + (WIDTH - RIGHT - LEFT - 30) * math.log(x / xs[0], xs[-1] / xs[0])

    def y_of(y):
        return HEIGHT - BOTTOM - (HEIGHT - BOTTOM - TOP) * y / levels[-1]

    parts = [
        _text(LEFT, 25, title, "start"),
        _text((LEFT + WIDTH - RIGHT) / 2, HEIGHT - 12, x_label),
    ]
    for y in levels:
        parts.append(_line(LEFT, y_of(y), WIDTH - RIGHT, y_of(y), "#ddd"))
        parts.append(_text(LEFT - 8, y_of(y) + 4, f"{y:,}", "end"))
    parts += [_text(x_of(x), HEIGHT - BOTTOM + 20, f"{x:,}") for x in xs]
    for index, (name, points) in enumerate(series.items()):
        colour = COLOURS[index]
        path = "L".join(f"{x_of(x):.0f} {y_of(ys.median):.0f}" for x, ys in points.items())
        parts.append(f'<path d="M{path}" fill="none" stroke="{colour}" stroke-width="2"/>')
        for x, ys in points.items():
            parts.append(_line(x_of(x), y_of(min(ys)), x_of(x), y_of(max(ys)), colour))
            parts.append(
                f'<circle cx="{x_of(x):.0f}" cy="{y_of(ys.median):.0f}" r="3" fill="{colour}"/>'
            )
        parts.append(_text(WIDTH - RIGHT + 12, TOP + 10 + 22 * index, name, "start", colour))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" '
        'font-family="sans-serif" font-size="13">\n<rect width="100%" height="100%" fill="#fff"/>\n'
        + "\n".join(parts)
        + "\n</svg>\n"
    )
