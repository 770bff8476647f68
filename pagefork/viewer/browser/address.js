// Keeps what is shown in the address's fragment, so that a reload or a link comes back to it.

const readAddress = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

function writeAddress(changes) {
  const fields = Object.entries({ ...readAddress(), ...changes }).filter(([, value]) => value);
  const hash = fields.length ? `#${new URLSearchParams(fields)}` : "";
  if (hash !== location.hash) history.replaceState(null, "", hash || location.href.split("#")[0]);
}
