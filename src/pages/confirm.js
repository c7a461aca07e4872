// The dialog that every change passes through. It opens with the focus on its title, so a second
// Enter does nothing.

import { byId, notice } from './page.js';
import { refreshNow, update } from './updates.js';

const [dialog, form, submit] = [byId('confirm'), byId('confirm-form'), byId('carry-out')];

/**
 * `carryOut` takes the named fields that are not empty, and gives the outcome for `report`. If it
 * throws, the dialog stays open with what was typed.
 */
export function confirmChange({ title, effect, fields = [], verb, carryOut, report }) {
  update(byId('confirm-title'), title);
  update(byId('confirm-effect'), effect);
  byId('confirm-fields').replaceChildren(...fields.filter(Boolean));
  update(byId('confirm-error'));
  update(submit, verb);

  form.onsubmit = async (event) => {
    event.preventDefault();
    const typed = [...new FormData(form)].map(([name, value]) => [name, value.trim()]).filter(([, value]) => value);
    submit.disabled = byId('cancel').disabled = true;
    try {
      const outcome = await carryOut(Object.fromEntries(typed));
      dialog.close();
      report(outcome);
    } catch (error) {
      const text = error.status ? error.message : `${error.message} The change may have been made all the same.`;
      if (dialog.open) {
        update(byId('confirm-error'), notice(text));
        byId('confirm-title').focus();
      } else {
        report({ text, tone: 'bad' });
      }
    }
    submit.disabled = byId('cancel').disabled = false;
    refreshNow();
  };
  dialog.showModal();
}

byId('cancel').onclick = () => dialog.close();
dialog.oncancel = (event) => {
  if (submit.disabled) event.preventDefault();
};
// The second half of a double click or tap may land on the button that the first half brought up.
submit.onclick = (event) => {
  if (event.detail > 1) event.preventDefault();
};
