// Changing what is on the screen without losing the focus, a selection or a screen reader's place.

/** Leaves the element alone if it has that content already. */
export function update(element, ...children) {
  const next = element.cloneNode();
  next.append(...children.flat().filter(Boolean));
  if (!next.isEqualNode(element)) element.replaceChildren(...next.childNodes);
}

/** Makes these the children. Moving an element would blur it, so the one with the focus stays put. */
export function arrange(parent, elements) {
  const wanted = new Set(elements);
  [...parent.children].filter((child) => !wanted.has(child)).forEach((child) => child.remove());
  if (elements.every((element, index) => parent.children[index] === element)) return;
  const focused = elements.findIndex((element) => element.contains(document.activeElement));
  if (focused < 0) {
    parent.replaceChildren(...elements);
    return;
  }
  elements[focused].before(...elements.slice(0, focused));
  elements[focused].after(...elements.slice(focused + 1));
}

/**
 * Returns what shows items in `parent`. `create(item)` is called once for each `id`, and gives
 * `{element, show(item)}`.
 */
export function keyedList(parent, create) {
  let views = new Map();
  return (items) => {
    views = new Map(items.map((item) => [item.id, views.get(item.id) ?? create(item)]));
    arrange(parent, [...views.values()].map((view) => view.element));
    items.forEach((item) => views.get(item.id).show(item));
  };
}

/** Returns what cuts a list to `most` items, unless `button` has been pressed for all. */
export function folding(button, most, redraw) {
  let isOpen = false;
  button.onclick = () => {
    isOpen = !isOpen;
    redraw();
  };
  return (items) => {
    button.hidden = items.length <= most;
    update(button, isOpen ? 'Show fewer' : `Show all ${items.length}`);
    return isOpen ? items : items.slice(0, most);
  };
}

/** Has the page ask the server again now. */
export const refreshNow = () => document.dispatchEvent(new Event('refresh'));
