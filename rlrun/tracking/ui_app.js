// MLflow keeps these choices in the browser, where no link can set them. Its first mode is for language models
// and has no runs, and its assistant covers the columns. What the user has chosen stays.
localStorage["mlflow.workflowType_v1"] ??= '"machine_learning"';
localStorage["mlflow.assistant.fab.autoOpenedOnFirstLoad_v1"] ??= "true";

// The fade over a long description would take the clicks on the links beneath it.
document.head.appendChild(document.createElement("style")).textContent =
  "[data-testid=truncation-gradient] { pointer-events: none }";

// MLflow applies a saved view only once, when a link is first opened, and then keeps none of the user's changes.
// At all other times it takes the table's layout from localStorage, and nothing in the store can alter that.
// So this block answers MLflow's reads of localStorage with our saved view, plus the user's changes to it.
{
  const LAYOUT = /^MLflowLocalStorage-[\d.]+-ExperimentPage-\["(\w+)"\]-ReactComponentState$/;
  const experimentOf = (hash) => hash?.match(/^#\/experiments\/(\w+)(\/runs)?(\?|$)/)?.[1];
  const query = () => new URLSearchParams(location.hash.split("?")[1]);
  const viewName = () => query().get("view") ?? "rlrun";
  const { getItem, setItem } = Storage.prototype;
  let shown = null; // the view that MLflow has read

  // The request blocks, since MLflow cannot wait for localStorage. Views that users save are compressed,
  // give null here, and are left to MLflow.
  const savedView = (experiment, name) => {
    try {
      const request = new XMLHttpRequest();
      request.open("GET", `ajax-api/2.0/mlflow/experiments/get?experiment_id=${experiment}`, false);
      request.send();
      const { tags } = JSON.parse(request.responseText).experiment;
      return JSON.parse(JSON.parse(tags.find(({ key }) => key === `mlflow.sharedViewState.${name}`).value).state);
    } catch {
      return null;
    }
  };

  // Applies to the user's layout what the saved view has gained or lost since, such as a new sweep's columns.
  const merged = (layout, before, now) => {
    const has = (list, item) => list?.some((each) => (each.uuid ?? each) === (item.uuid ?? item));
    for (const [key, value] of Object.entries(now)) {
      if (Array.isArray(value)) {
        layout[key] = (layout[key] ?? []).filter((item) => has(value, item) || !has(before[key], item));
        value.forEach((item, at) => has(before[key], item) || has(layout[key], item) || layout[key].splice(at, 0, item));
      } else if (key === "columnWidths") {
        layout[key] = { ...value, ...layout[key] };
      } else if (key === "searchFilter" || layout[key] === before[key]) {
        layout[key] = value; // a sweep's link always shows its jobs; the address keeps any other filter
      }
    }
    return layout;
  };

  Storage.prototype.getItem = function (key) {
    const experiment = key.match?.(LAYOUT)?.[1];
    const view = experiment && savedView(experiment, viewName());
    if (!view) return getItem.call(this, key);
    shown = { key, experiment, name: viewName(), view };
    const last = JSON.parse(getItem.call(this, `${key}-${shown.name}`)) ?? { layout: {}, view: {} };
    return JSON.stringify(merged(last.layout, last.view, view));
  };
  Storage.prototype.setItem = function (key, value) {
    if (key !== shown?.key) return setItem.call(this, key, value);
    if (shown.name !== viewName() || query().has("viewStateShareKey")) return; // the table is another view's
    setItem.call(this, `${key}-${shown.name}`, JSON.stringify({ layout: JSON.parse(value), view: shown.view }));
  };

  // Runs before MLflow reads an address. It hides the name of our view from MLflow, as `view`.
  const arrive = (event) => {
    const experiment = experimentOf(location.hash), fields = query(), name = fields.get("viewStateShareKey");
    if (!experiment) return;
    if (name && savedView(experiment, name)) {
      fields.delete("viewStateShareKey");
      fields.set("view", name);
    }
    // The sidebar's link has only this field, and MLflow would reset the sort and the filter for it.
    if (!fields.has("orderByKey") && !fields.has("searchFilter")) fields.delete("startTime");
    history.replaceState(history.state, "", `${location.hash.split("?")[0]}?${fields}`);
    // A table that is on the page does not read its layout again.
    const isStale = () =>
      JSON.stringify([shown.name, shown.view]) !== JSON.stringify([viewName(), savedView(experiment, viewName())]);
    if (shown?.experiment === experiment && document.querySelector(".ag-root") && isStale()) {
      event.stopImmediatePropagation();
      setTimeout(() => location.reload());
    }
  };
  arrive();
  addEventListener("popstate", arrive);

  // MLflow's own links and its Views menu fire no event, so they would pass `arrive` by.
  const { pushState } = history;
  history.pushState = (...words) => {
    if (experimentOf(location.hash)) sessionStorage["rlrun.table"] = location.hash;
    pushState.apply(history, words);
    const name = query().get("viewStateShareKey");
    if (!name || !savedView(experimentOf(location.hash), name)) return;
    if (name === shown?.name) localStorage.removeItem(`${shown.key}-${name}`); // choosing it again resets it
    location.reload();
  };
  addEventListener("click", (click) => {
    const target = click.target.closest?.("a:not([target])")?.hash, last = sessionStorage["rlrun.table"];
    if (!experimentOf(target) || click.ctrlKey || click.metaKey || click.shiftKey) return;
    if (!savedView(experimentOf(target), "rlrun")) return;
    click.preventDefault(); // which MLflow's links obey
    if (shown && query().has("viewStateShareKey")) shown.name = null; // only a reload ends a user's saved view
    // From a run's page, the way back leads to the table that the run was opened from.
    const isWayBack = location.hash.includes("/runs/") && experimentOf(last) === experimentOf(target);
    location.hash = isWayBack ? last : target;
  }, true);
}
