import { signOut } from "./session.js";
import { enableTraining } from "./training.js";

document.getElementById("sign-out")?.addEventListener("click", async () => {
  await signOut();
  location.reload();
});
if (document.getElementById("training")) enableTraining();
