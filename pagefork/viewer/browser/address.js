// Keeps what is shown in the address's fragment, so that a reload, a link or Back comes to it.

const readAddress = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

// Back undoes each step that the user took, and passes over what the page did by itself.
function writeAddress(fields, isStep = true) {
  const query = String(new URLSearchParams(Object.entries(fields).filter(([, value]) => value)));
  if (query === location.hash.slice(1)) return;
  history[isStep ? "pushState" : "replaceState"](null, "", query ? `#${query}` : location.href.split("#")[0]);
}
