import { compact, html, number, svg } from './page.js';

const legend = (allowed, denied) => [
  html('span', { class: 'key allowed' }, allowed),
  html('span', { class: 'key denied' }, denied),
];

const text = (x, y, anchor, content, more = {}) =>
  svg('text', { x, y, 'text-anchor': anchor, ...more }, content);

/** A round step that takes up to three to pass `highest`. */
function gridStep(highest) {
  const power = 10 ** Math.floor(Math.log10(Math.max(highest / 3, 1)));
  return power * [1, 2, 5, 10].find((digit) => 3 * digit * power >= highest);
}

/** Draws in real pixels, so that labels keep their size at any width. */
function canvas(height, label, draw) {
  const picture = svg('svg', { height, role: 'img', 'aria-label': label });
  const redraw = () => picture.replaceChildren(...(picture.clientWidth ? draw(picture.clientWidth) : []));
  new ResizeObserver(redraw).observe(picture);
  return { picture, redraw };
}

function stackedBars(steps, x, y) {
  const width = x(1) - x(0);
  const bar = (kind, index, from, to) => svg('rect', {
    class: kind,
    x: x(index),
    width: width > 3 ? width - 1 : width,
    y: y(to),
    height: Math.max(y(from) - y(to), 1),
  });
  return steps.flatMap(({ allowed, denied }, index) => [
    ...(allowed > 0 ? [bar('allowed', index, 0, allowed)] : []),
    ...(denied > 0 ? [bar('denied', index, allowed, allowed + denied)] : []),
  ]);
}

const highestOf = (steps) => Math.max(...steps.map((step) => step.allowed + step.denied), 1);

/** Admitted and denied over time, with no axes. `show` takes steps of `{allowed, denied}`. */
export function sparkline(label) {
  const height = 36;
  let steps = [];
  const { picture, redraw } = canvas(height, label, (width) => {
    const highest = highestOf(steps);
    return [
      svg('line', { class: 'grid', x2: width, y1: height, y2: height }),
      ...stackedBars(steps, (index) => (index * width) / steps.length,
        (value) => height * (1 - value / highest)),
    ];
  });
  return { element: picture, show(latest) { steps = latest; redraw(); } };
}

/**
 * The same with axes, for steps that also have a `label`. The pointer or the arrow keys pick a step
 * to read out.
 */
export function trafficChart(unit, height, deniedTitle = 'Denied') {
  const [left, top, bottom] = [36, 8, height - 22];
  const readout = html('span', { 'aria-live': 'polite' }, unit);
  let steps = [];
  let picked = null;

  const { picture, redraw } = canvas(height, `Admitted and denied ${unit}`, (width) => {
    const gap = gridStep(highestOf(steps));
    const lines = Math.ceil(highestOf(steps) / gap);
    const x = (index) => left + (index * (width - left)) / steps.length;
    const y = (value) => bottom - (value * (bottom - top)) / (lines * gap);
    const every = Math.ceil(steps.length / Math.floor((width - left) / 125) / 2) * 2;
    return [
      ...Array.from({ length: lines + 1 }, (_, line) => line * gap).flatMap((value) => [
        svg('line', { class: 'grid', x1: left, x2: width, y1: y(value), y2: y(value) }),
        text(left - 6, y(value) + 4, 'end', compact(value)),
      ]),
      ...stackedBars(steps, x, y),
      ...steps.flatMap(({ label }, index) =>
        (index % every === 0 && x(index) < width - 75 ? [text(x(index), height - 4, 'start', label)] : [])),
      ...(picked === null ? [] : [svg('rect', {
        class: 'cursor', x: x(picked), width: x(1) - x(0), y: top, height: bottom - top,
      })]),
    ];
  });

  function pick(index) {
    picked = index === null || steps.length === 0 ? null : Math.min(Math.max(index, 0), steps.length - 1);
    const step = steps[picked];
    const said = step
      ? `${step.label}: ${number(step.allowed)} admitted, ${number(step.denied)} ${deniedTitle.toLowerCase()}` : unit;
    if (readout.textContent !== said) readout.textContent = said;
    redraw();
  }
  picture.setAttribute('tabindex', 0);
  picture.onpointerdown = picture.onpointermove = (event) => pick(Math.floor(
    ((event.clientX - picture.getBoundingClientRect().left - left) * steps.length) / (picture.clientWidth - left)));
  // A finger leaves as soon as it is lifted, which is when the readout can be seen.
  picture.onpointerleave = ({ pointerType }) => pointerType === 'touch' || pick(null);
  picture.onblur = () => pick(null);
  picture.onkeydown = ({ key }) => {
    if (key === 'ArrowLeft') pick((picked ?? steps.length) - 1);
    if (key === 'ArrowRight') pick((picked ?? -1) + 1);
  };

  return {
    element: html('figure', {}, html('figcaption', {}, legend('Admitted', deniedTitle), readout), picture),
    show(latest) { steps = latest; pick(picked); },
  };
}

/** A bar for each range of `{from, to, subjects}`, with a line after the last that is within `limit`. */
export function peakChart(ranges, limit, limitText) {
  const [row, markRow] = [23, 24];
  const within = ranges.filter((range) => range.to <= limit).length;
  const fullest = Math.max(...ranges.map((range) => range.subjects));
  const name = ({ from, to }) => (from === to ? number(to) : `${number(from)} to ${number(to)}`);
  const label = ranges.map((range) => `${name(range)}: ${range.subjects}`).join('; ');
  const left = 14 + 6.6 * Math.max(...ranges.map((range) => name(range).length));

  const { picture } = canvas(ranges.length * row + markRow, `Subjects by peak use. ${label}`, (width) => {
    const markY = within * row + markRow / 2 - 2;
    const markText = `limit ${limitText}`;
    return [
      ...ranges.flatMap((range, index) => {
        const y = index * row + (index < within ? 0 : markRow);
        const length = range.subjects && Math.max(((width - left - 64) * range.subjects) / fullest, 2);
        return [
          text(left - 8, y + 13, 'end', name(range)),
          svg('rect', {
            class: index < within ? 'allowed' : 'denied', x: left, y, width: length, height: row - 5, rx: 2,
          }),
          text(left + length + 6, y + 13, 'start', number(range.subjects)),
        ];
      }),
      svg('line', { class: 'mark', x2: width - 7.5 * markText.length, y1: markY, y2: markY }),
      text(width, markY + 4, 'end', markText, { class: 'mark-label' }),
    ];
  });
  return html('figure', {}, html('figcaption', {}, legend('Within the limit', 'Above it')), picture);
}
