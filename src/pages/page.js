// What both pages build their content from. Text only ever goes in as text nodes.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat().filter((child) => child !== null));
  return element;
}

export function html(tag, attributes, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
}

export const byId = (id) => document.getElementById(id);

export function number(value) {
  return value.toLocaleString('en', { maximumFractionDigits: value < 10 ? 1 : 0 });
}

export const compact = (value) => value.toLocaleString('en', { notation: 'compact' });

export function percent(part, whole) {
  const share = whole > 0 ? (100 * part) / whole : 0;
  return share > 0 && share < 0.1 ? 'under 0.1%' : `${share.toFixed(share > 0 ? 1 : 0)}%`;
}

export function duration(seconds) {
  const units = [[86400, 'day'], [3600, 'hour'], [60, 'minute'], [1, 'second']];
  const [size, name] = units.find(([length]) => seconds >= length) ?? units.at(-1);
  const count = number(seconds / size);
  return `${count} ${name}${count === '1' ? '' : 's'}`;
}

/** One entry of a list of figures. */
export function figure(title, value, { note = null, tone = '' } = {}) {
  return html('div', {}, html('dt', {}, title), html('dd', { class: tone }, value),
    note === null ? null : html('dd', {}, note));
}

export const notice = (text) => html('p', { class: 'notice' }, text);
