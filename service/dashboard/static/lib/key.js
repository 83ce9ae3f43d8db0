// The visitor's key, which lasts as long as the tab.

const STORED = "fitserve-key";
const dialog = document.querySelector("#key-dialog");
const reason = document.querySelector("#key-reason");
const forget = document.querySelector("#forget-key");
const input = dialog.querySelector("input");
let asking = null;

export const currentKey = () => sessionStorage.getItem(STORED);

/** Whether a key was given. Calls that are refused together share one question. */
export function askForKey(why) {
  asking ??= new Promise((resolve) => {
    reason.textContent = why;
    reason.hidden = !why;
    dialog.returnValue = "";
    dialog.onclose = () => {
      const given = dialog.returnValue === "given";
      if (given) sessionStorage.setItem(STORED, input.value.trim());
      forget.hidden = !currentKey();
      input.value = "";
      asking = null;
      resolve(given);
    };
    dialog.showModal();
  });
  return asking;
}

forget.hidden = !currentKey();
forget.onclick = () => {
  sessionStorage.removeItem(STORED);
  location.reload();
};
