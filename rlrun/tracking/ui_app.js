// MLflow keeps these in the browser, where no link can set them. Its first mode is for language models and
// has no runs, and its assistant covers the columns. What the user has chosen stays.
localStorage["mlflow.workflowType_v1"] ??= '"machine_learning"';
localStorage["mlflow.assistant.fab.autoOpenedOnFirstLoad_v1"] ??= "true";

// The way back from a run would lose the view that it was opened from, and with it the scores.
{
  const tableOf = (hash) => hash?.match(/^#\/experiments\/(\w+)(\/runs)?(\?|$)/)?.[1];
  let view = null;
  addEventListener("click", (click) => {
    const target = click.target.closest("a")?.hash;
    if (tableOf(location.hash)) {
      const query = new URLSearchParams(location.hash.split("?")[1]);
      const kept = [...query].filter(([key]) => ["viewStateShareKey", "compareRunsMode"].includes(key));
      view = query.has("viewStateShareKey") ? `${location.hash.split("?")[0]}?${new URLSearchParams(kept)}` : null;
    } else if (view && tableOf(target) === tableOf(view) && !target.includes("viewStateShareKey")) {
      click.preventDefault();
      click.stopPropagation();
      location.hash = view;
    }
  }, true);
}
