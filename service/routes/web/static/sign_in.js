import { signIn } from "./session.js";

document.getElementById("sign-in").addEventListener("submit", async (event) => {
  event.preventDefault();
  try {
    await signIn(document.getElementById("key").value);
    location.reload();
  } catch (error) {
    Object.assign(document.getElementById("error"), { hidden: false, textContent: error.message });
  }
});
