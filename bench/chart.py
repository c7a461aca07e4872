"""Draws requests a second as an SVG bar chart."""

from html import escape

from contender import Contender

WIDTH, LABEL_WIDTH, VALUE_WIDTH, ROW = 760, 270, 70, 28
STYLE = """text{font:13px system-ui,sans-serif;fill:#1c2430} .title{font-weight:600;font-size:15px}
.page{fill:#fff} .ours{fill:#2563c9} .peer{fill:#9aa5b4} line{stroke:#1c2430}
@media(prefers-color-scheme:dark){text{fill:#e4e9f0} .page{fill:#0d1117} .ours{fill:#6ea3f7}
.peer{fill:#5b6675} line{stroke:#e4e9f0}}"""


def draw(groups: dict[str, list[Contender]]) -> str:
    """A bar is the median, and its line runs from the slowest round to the fastest."""
    top = max(sample.rate for group in groups.values() for each in group for sample in each.samples)

    def x(rate: float) -> int:
        return round(LABEL_WIDTH + rate / top * (WIDTH - LABEL_WIDTH - VALUE_WIDTH))

    shapes, y = [], 0
    for title, contenders in groups.items():
        y += ROW + 6
        shapes.append(f'<text class="title" x="12" y="{y - 8}">{escape(title)}</text>')
        for each in contenders:
            rates, median = [sample.rate for sample in each.samples], each.median("rate")
            kind = "ours" if each.name.startswith("Ratewell") else "peer"
            shapes += [
                f'<text x="12" y="{y + 17}">{escape(each.name.replace("`", ""))}</text>',
                f'<rect class="{kind}" x="{x(0)}" y="{y + 3}" width="{x(median) - x(0)}" '
                'height="20" rx="2"/>',
                f'<line x1="{x(min(rates))}" x2="{x(max(rates))}" y1="{y + 13}" y2="{y + 13}"/>',
                f'<text x="{x(max(rates)) + 6}" y="{y + 17}">{round(median, -2):,.0f}</text>']
            y += ROW
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {y + 12}">',
                      f"<style>{STYLE}</style>", '<rect class="page" width="100%" height="100%"/>',
                      *shapes, "</svg>\n"])
