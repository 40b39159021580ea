// The service makes ids, so no example can hold one. This plugin fills in the ids of what was
// made on this page, and of nothing else, since the examples also delete and cancel.

export const fillsInIds = () => {
  const models = new Set();

  function fillIn({ specSelectors, specActions }, collection, id) {
    specSelectors.specJson().get("paths").forEach((methods, path) => {
      if (!path.startsWith(`/${collection}/{id}`)) return;
      for (const method of methods.keys()) specActions.changeParam([path, method], "id", "path", id);
    });
  }

  function learn(system, path, method, { status, obj: answer }) {
    const collection = path.split("/")[1];
    if (status === 202) return fillIn(system, "jobs", answer.id);
    if (method === "get" && path === "/jobs") {
      const job = answer.items.find((each) => models.has(each.model));
      return job && fillIn(system, "jobs", job.id);
    }
    if (method !== "post" || !answer?.id) return;
    if (collection === "models") models.add(answer.id);
    else fillIn(system, collection, answer.id);
  }

  const setResponse = (original, system) => (path, method, response) => {
    if (response.ok) learn(system, path, method, response);
    return original(path, method, response);
  };
  return { statePlugins: { spec: { wrapActions: { setResponse } } } };
};
