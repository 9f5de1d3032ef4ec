import { open, post, showFailure, startSignOn } from "./page.js";
import { onSessionChange } from "./session.js";

function sendForm(event) {
  if (event.target.method !== "post") return;
  event.preventDefault();
  const send = event.target.id === "sign-on" ? startSignOn : post;
  send(event.target.getAttribute("action"), new FormData(event.target)).catch(showFailure);
}

// A map is one stop for the Tab key, and the arrows move within it.
function moveOnMap(event) {
  const map = event.target.closest(".map");
  if (!map || event.altKey || event.ctrlKey || event.metaKey) return;
  const tiles = [...map.children], at = tiles.indexOf(event.target);
  const row = tiles.findIndex((tile) => tile.offsetTop > tiles[0].offsetTop);
  const to = { ArrowLeft: at - 1, ArrowRight: at + 1, ArrowUp: at - row, ArrowDown: at + row, Home: 0, End: tiles.length - 1 }[event.key];
  if (to === undefined) return;
  event.preventDefault();
  if (row > 0 || !/Up|Down/.test(event.key)) tiles[to]?.focus();
}

addEventListener("submit", sendForm);
addEventListener("keydown", moveOnMap);
// A link from ebb console may differ from the address only in its fragment, which loads no page.
addEventListener("hashchange", () => location.pathname === "/console/sign-in" && location.reload());
// The browser cannot restore the scroll position by itself, because the content arrives after the page has loaded.
addEventListener("scrollend", () => history.replaceState({ scrollY }, ""));
onSessionChange(() => location.reload());
open().catch(showFailure);
