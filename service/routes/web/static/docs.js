// Swagger UI, with plugins for signing in, ids, files and pages.

import { fillsInIds } from "./docs_ids.js";
import { sendsFiles, withChosenFile } from "./docs_files.js";
import { root, sessionHeaders, signIn, signOut } from "./session.js";

/** Authorize also begins a session, so that a report opens in a tab of its own. */
const signsIn = () => ({
  statePlugins: {
    auth: {
      wrapActions: {
        authorize: (authorize) => (schemes) => {
          signIn(schemes.key.value ?? "").catch(() => {}); // The first request will say why.
          return authorize(schemes);
        },
        logout: (logout) => (schemes) => {
          signOut();
          return logout(schemes);
        },
      },
    },
  },
});

/** Shows a report or a plot as itself, and links to the report that an answer names. */
const showsPages = ({ React: { createElement: h, Fragment } }) => ({
  wrapComponents: {
    responseBody: (Body) => (props) => {
      const { content, contentType = "", url } = props;
      const link = (href, what) =>
        h("a", { className: "opens", href, target: "_blank" }, `Open the ${what} in a new tab`);
      if (contentType.startsWith("text/html")) {
        const frame = h("iframe", { className: "shown", title: "The report", sandbox: "", srcDoc: content });
        return h(Fragment, null, link(url, "report"), frame);
      }
      if (contentType.startsWith("image/")) {
        const src = URL.createObjectURL(new Blob([content], { type: contentType }));
        return h(Fragment, null, link(url, "plot"), h("img", { className: "shown", alt: "The plot", src }));
      }
      const report = reportIn(content);
      return h(Fragment, null, report && link(root + report, "report"), h(Body, props));
    },
  },
});

function reportIn(content) {
  try {
    return JSON.parse(content).report.match(/^\/(models|comparisons)\/\w+\/report$/)[0];
  } catch {
    return null;
  }
}

/** Swagger UI's resolver parses the whole document again, for a second, as each operation opens. */
const resolvesLocally = () => {
  const at = (path) => path.reduce((node, key) => node[key], spec);
  function resolved(node, within) {
    if (Array.isArray(node)) return node.map((item) => resolved(item, within));
    if (node === null || typeof node !== "object") return node;
    const { $ref, ...rest } = node;
    const fields = Object.entries(rest).map(([key, value]) => [key, resolved(value, within)]);
    if (within.includes($ref)) return node; // The schema holds itself.
    const target = $ref && { ...resolved(at($ref.split("/").slice(1)), [...within, $ref]), $$ref: $ref };
    return { ...target, ...Object.fromEntries(fields) };
  }
  return { fn: { resolveSubtree: async (_, path) => ({ spec: resolved(at(path), []), errors: [] }) } };
};

const spec = await (await fetch(`${root}/openapi.json`)).json();
for (const operation of Object.values(spec.paths).flatMap(Object.values)) {
  // Swagger UI would spell out a form's spec as a union of every type. The schemas list them.
  const fields = operation.requestBody?.content["multipart/form-data"]?.schema.properties;
  if (fields?.spec) fields.spec = { type: "object", example: fields.spec.example };
  // Every error has one form, so one row stands for them all.
  const errors = Object.keys(operation.responses).filter((status) => status >= 400);
  const description = `An error: ${errors.join(", ")}.`;
  if (errors.length) operation.responses.default = { ...operation.responses[errors[0]], description };
  for (const status of errors) delete operation.responses[status];
}

SwaggerUIBundle({
  spec,
  dom_id: "#swagger-ui",
  deepLinking: true,
  // Deletions come last in their section, so that no example lacks what it needs.
  operationsSorter: (a, b) => (a.get("method") === "delete") - (b.get("method") === "delete"),
  tryItOutEnabled: true,
  defaultModelsExpandDepth: 0,
  validatorUrl: null, // The validator is a web service, which would learn this one's address.
  plugins: [resolvesLocally, signsIn, showsPages, fillsInIds, sendsFiles(spec)],
  requestInterceptor(request) {
    if (!request.headers.Authorization) Object.assign(request.headers, sessionHeaders());
    return withChosenFile(request);
  },
});
