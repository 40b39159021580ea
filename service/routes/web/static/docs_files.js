// Each operation that takes a table gets a file picker at its top, and its many reading overrides
// are folded away.

const chosen = new Map(); // The file and the spec, by operation.
let executing;

export const sendsFiles = (document) => ({ React }) => {
  const h = React.createElement;
  const overrides = document.components.schemas.ReadOptions.properties;
  const HidesOverrides = React.createContext(false);

  const parameters = (Parameters, { oas3Selectors }) => (props) => {
    const [path, method] = props.pathMethod;
    const key = `${method} ${path}`;
    const form = document.paths[path][method].requestBody?.content["multipart/form-data"];
    const example = form?.schema.properties.spec?.example;
    const [file, setFile] = React.useState(null);
    const [spec, setSpec] = React.useState(example && JSON.stringify(example, null, 2));
    const [hidden, setHidden] = React.useState(true);
    if (!form) return h(Parameters, props);
    // These two media types come with a picker of Swagger UI's.
    const offered = !/multipart|octet/.test(oas3Selectors.requestContentType(path, method));
    const sending = offered && file;
    chosen.set(key, sending && { file, spec });
    const picker = h("input", { type: "file", onChange: (event) => setFile(event.target.files[0]) });
    const editor = h("textarea", { value: spec, onChange: (event) => setSpec(event.target.value) });
    const toggle = { className: "btn overrides", onClick: () => setHidden(!hidden) };
    return h(
      "div",
      { className: sending ? "sends-file" : "" },
      offered &&
        h(
          "div",
          { className: "own-file" },
          h("label", null, "Send your own file in place of the example: ", picker),
          sending && example && h("label", null, "Its spec. Set the target to the column to predict:", editor),
        ),
      h("button", toggle, `${hidden ? "Show" : "Hide"} the options for reading a file`),
      h(HidesOverrides.Provider, { value: hidden }, h(Parameters, props)),
    );
  };

  const parameterRow = (Row) => (props) =>
    React.useContext(HidesOverrides) && props.rawParam.get("name") in overrides ? null : h(Row, props);

  const execute = (original) => (operation) => {
    executing = `${operation.method} ${operation.path}`;
    return original(operation);
  };
  return { wrapComponents: { parameters, parameterRow }, statePlugins: { spec: { wrapActions: { execute } } } };
};

export function withChosenFile(request) {
  const { file, spec } = chosen.get(executing) || {};
  if (!file) return request;
  request.body = new FormData();
  if (spec !== undefined) request.body.append("spec", spec);
  request.body.append("file", file);
  request.headers["Content-Type"] = "multipart/form-data"; // Swagger UI adds the boundary.
  return request;
}
