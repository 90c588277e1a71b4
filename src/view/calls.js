// The list of calls, a page at a time, from data in this file or from the server.

const PAGE = 50;
const MOST_PRINTED = 2000;

// A batch's rows, newest first, each with its facts spelt out.
function unpack({ rows, texts }) {
  const pairs = (places) => places.flatMap((place, index) => (index % 2 ? [] : [[texts[place], texts[places[index + 1]]]]));
  return rows.map((row) => ({ ...row, facts: pairs(row.facts) })).reverse();
}

// Batches are parsed when a search or a page first reaches them.
function embeddedCalls(elements) {
  const batches = [];
  const searched = (row) => (row.searched ??= [row.tool, row.gist, ...[...row.content, ...row.facts].map(([, value]) => value)].join("\n").toLowerCase());
  return ({ text, state, before }, limit = PAGE + 1) => {
    const found = [], wanted = text.toLowerCase();
    let hasBegun = !before;
    for (let index = elements.length - 1; index >= 0 && found.length < limit; index--) {
      for (const row of (batches[index] ??= unpack(JSON.parse(elements[index].textContent)))) {
        const isBefore = row.seq ? !before || row.seq < before : hasBegun;
        hasBegun ||= isBefore || row.seq === before;
        if (isBefore && (row.state === "damaged" || ((!state || row.state === state) && searched(row).includes(wanted)))) found.push(row);
      }
    }
    return found.slice(0, limit);
  };
}

function drawDetail(row) {
  if (row.state === "damaged") return make("div", "detail", make("p", "", `${sentence(row.gist)}. Nothing in it can be relied on, so it is not shown.`));
  const link = /^https?:\/\//i.test(row.link ?? "") && Object.assign(make("a", "", "Open the trace ↗"), { href: row.link, target: "_blank", rel: "noreferrer" });
  const sections = row.content.map(([name, text]) => [make("h3", "", sentence(name.replaceAll("_", " "))), make("pre", "", text)]);
  return make("div", "detail",
    make("div", "", row.doubt && make("p", "", pill("unchecked", "not checked"), " ", withCode(row.doubt)), sections,
      sections.length === 0 && make("p", "faint", "No content: it had none, or that was erased or withheld."),
      row.state === "unfinished" && make("p", "faint", "No outcome is recorded: it is still running, or a crash cut it off.")),
    make("dl", "facts", facts([["dashboard", link], ...row.facts])));
}

function drawRow(row) {
  const tone = STATES.includes(row.state) ? row.state : "other";
  const cells = [["faint", row.seq ? `${row.seq}${row.doubt ? "?" : ""}` : "?"], ["faint", row.time], ["mono", row.tool], ["", pill(tone, row.state.replaceAll("_", " "))], ["faint", row.took], ["mono", row.gist]];
  const element = make("details", tone, make("summary", "row", cells.map((cell) => make("span", ...cell))));
  element.dataset.seq = row.seq;
  element.ontoggle = () => element.children.length === 1 && element.append(drawDetail(row));
  return element;
}

class CallList {
  // Where each newer page began, and where this one does.
  cursors = [];
  turn = 0;

  constructor(fetchRows, footnote) {
    Object.assign(this, { fetchRows, footnote });
    fill($("state"), new Option("Any outcome", ""), STATES.map((state) => new Option(sentence(state), state)));
    let typing;
    $("search").oninput = () => {
      clearTimeout(typing);
      typing = setTimeout(() => this.show([]), 150);
    };
    $("state").onchange = () => this.show([]);
    $("older").onclick = () => this.show([...this.cursors, this.next]);
    $("newer").onclick = () => this.show(this.cursors.slice(0, -1));
    document.onkeydown = (event) => this.press(event);
  }

  get query() {
    return { text: $("search").value, state: $("state").value, before: this.cursors.at(-1) ?? "" };
  }

  async show(cursors = this.cursors) {
    const turn = ++this.turn;
    this.cursors = cursors;
    $("rows").ariaBusy = true;
    const found = await this.fetchRows(this.query);
    if (turn !== this.turn) return;
    const rows = found.slice(0, PAGE);
    this.next = rows.findLast((row) => row.seq)?.seq;
    $("older").disabled = found.length <= PAGE || !this.next;
    $("newer").disabled = cursors.length === 0;
    this.draw(rows, rows.length ? `Page ${cursors.length + 1}, newest first.` : "No call matches.");
  }

  // Rows that were open stay so, and the keyboard keeps its place.
  draw(rows, words) {
    const same = (old) => old && $("rows").querySelector(`[data-seq="${old.dataset.seq}"]`);
    const [open, focused] = [[...$("rows").querySelectorAll("[open]")], document.activeElement.closest("#rows > *")];
    fill($("rows"), rows.map(drawRow)).ariaBusy = false;
    open.map(same).forEach((element) => element?.toggleAttribute("open", true));
    same(focused)?.firstChild.focus({ preventScroll: true });
    fill($("shown"), withCode(`${words} ${this.footnote}`));
  }

  async showEntry(seq) {
    $("search").value = $("state").value = "";
    await this.show([seq + 4]);
    const rows = [...$("rows").children];
    const row = rows.find((row) => row.dataset.seq == seq) ?? rows.find((row) => row.matches(".damaged") || row.dataset.seq < seq);
    row?.toggleAttribute("open", true);
    row?.firstChild.focus();
  }

  showAllForPrint() {
    const rows = this.fetchRows({ ...this.query, before: "" }, MOST_PRINTED + 1);
    this.draw(rows.slice(0, MOST_PRINTED), rows.length > MOST_PRINTED ? `Only the newest ${number(MOST_PRINTED)} rows are printed.` : "");
  }

  press(event) {
    if (event.target.matches("input, select") || event.ctrlKey || event.metaKey || event.altKey) return;
    const row = event.target.closest("#rows > *");
    const next = { j: "nextSibling", k: "previousSibling", ...(row && { ArrowDown: "nextSibling", ArrowUp: "previousSibling" }) }[event.key];
    const target = event.key === "/" ? $("search") : next && (row ? row[next] : $("rows").firstChild)?.firstChild;
    if (target) {
      event.preventDefault();
      target.focus();
    }
  }
}
