// A session has two parts. Its cookie opens reports and plots. Its token, which only this
// origin's scripts can read, is needed to change anything.

export const root = document.documentElement.dataset.root;
const TOKEN = "riata.session";

export function sessionHeaders() {
  const token = localStorage.getItem(TOKEN);
  return token ? { "Riata-Session": token } : {};
}

/** Calls a route, and gives its JSON or throws its problem's detail. */
export async function call(method, path, { headers, json } = {}) {
  const response = await fetch(root + path, {
    method,
    headers: { ...sessionHeaders(), ...(json && { "Content-Type": "application/json" }), ...headers },
    body: json && JSON.stringify(json),
  });
  return answerOf(response.status, await response.json().catch(() => null));
}

export function answerOf(status, body) {
  if (status >= 200 && status < 300) return body;
  const detail = body?.detail ?? `The service gave no answer (status ${status}). Try again.`;
  throw Object.assign(new Error(detail), { status });
}

export async function signIn(key) {
  if (!/^[!-~]+$/.test(key.trim())) throw new Error("A key has only ASCII characters, and no spaces.");
  const { token } = await call("POST", "/session", { headers: { "X-API-Key": key.trim() } });
  localStorage.setItem(TOKEN, token);
}

export async function signOut() {
  await call("DELETE", "/session");
  localStorage.removeItem(TOKEN);
}
