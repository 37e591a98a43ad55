// The part of the address after the # holds all that the reader has chosen, joined by &:
// the id of a heading, BENCHMARK.AXIS=VALUE for a filter, BENCHMARK:NAME=VALUE for the benchmark's other controls,
// TABLE-NAME=VALUE for those of another table, and cell=KEY for the open dialog.
// Each choice is an entry in the browser's history, which also remembers how far the page was scrolled.
const address = {
  heading: "",
  choices: new URLSearchParams(),

  read() {
    const parts = location.hash.slice(1).split("&");
    const heading = parts.find((part) => !part.includes("=")) ?? "";
    this.heading = new URLSearchParams(`id=${heading}`).get("id"); // decodeURIComponent would throw at a lone %
    this.choices = new URLSearchParams(parts.filter((part) => part.includes("=")).join("&"));
  },

  get(key) {
    return this.choices.get(key);
  },

  // `choices` are pairs of a key and its value. The value null takes a choice back.
  choose(choices) {
    for (const [key, value] of choices) {
      if (value === null) this.choices.delete(key);
      else this.choices.set(key, value);
    }
    this.rememberScroll();
    const hash = this.withHeading("");
    history.pushState(history.state, "", hash ? `#${hash}` : location.href.split("#")[0]);
  },

  withHeading(encodedId) {
    const choices = this.choices.toString().replaceAll("%2F", "/").replaceAll("%3A", ":");
    return [encodedId, choices].filter(Boolean).join("&");
  },

  rememberScroll() {
    history.replaceState({ scrollY }, "");
  },
};

const dialogAddress = (key) => `#${new URLSearchParams({ cell: key })}`;
const cellAddress = (benchmark, cell) => dialogAddress(`${benchmark}/${cell}`);

// Returns a function that tells whether any of these choices has changed since its last call.
function watcher(keys) {
  let seen;
  return () => {
    const before = seen;
    seen = JSON.stringify(keys.map((key) => address.get(key)));
    return seen !== before;
  };
}

// A page that has become too short for this place gets room below its end, but never a whole empty screen.
function scrollPageTo(wanted) {
  const root = document.documentElement;
  const end = document.body.offsetHeight;
  const top = Math.min(wanted, end - innerHeight / 4);
  root.style.minHeight = top + innerHeight > end ? `${Math.ceil(top + innerHeight)}px` : "";
  scrollTo(0, top);
  address.rememberScroll();
}
