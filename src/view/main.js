// A report has its data inside. Without any, this is the live page.

const embedded = (name) => [...document.querySelectorAll(`[data-is="${name}"]`)];

function startReport(overview) {
  const leftOut = JSON.parse(embedded("left-out")[0].textContent);
  const footnote = leftOut ? `The oldest ${counted(leftOut, "row is", "rows are")} not in this file; narrow it with filters, or use \`callseal view\`.` : "";
  const list = new CallList(embeddedCalls(embedded("calls")), footnote);
  drawOverview(overview, (seq) => list.showEntry(seq));
  list.show();
  window.onbeforeprint = () => list.showAllForPrint();
  window.onafterprint = () => list.show();
}

function startLive() {
  window.onunhandledrejection = ({ reason }) => (fill($("problem"), withCode(reason.message)).hidden = false);
  const list = new CallList((query) => ask("calls", query).then(unpack), "");
  const showEntry = (seq) => list.showEntry(seq), whatIf = new WhatIf(showEntry);
  let stamp, isQuick = false;

  async function check() {
    const started = performance.now();
    $("refresh").hidden = $("problem").hidden = true;
    const overview = await ask("overview");
    drawOverview(overview, showEntry);
    whatIf.reset(overview.report);
    isQuick = performance.now() - started < 1000;
  }

  // A large ledger takes a while to check, so there it is for the reader to ask.
  async function follow() {
    const now = await ask("stamp"), isFirst = stamp === undefined;
    if (now !== stamp) {
      stamp = now;
      $("refresh").hidden = false;
      await Promise.all([list.show(), (isFirst || (isQuick && whatIf.steps.length === 0)) && check()]);
    }
    setTimeout(follow, 1000);
  }

  $("refresh").onclick = check;
  acceptFiles(async () => {
        // The last log's verdict must not stand for a file that is refused.
    document.body.classList.add("unread");
    stamp = await ask("stamp");
    await Promise.all([list.show([]), check()]);
    document.body.classList.remove("unread");
  });
  follow();
}

const [overview] = embedded("overview");
if (overview) startReport(JSON.parse(overview.textContent));
else startLive();
