for (const button of document.querySelectorAll(".command button")) {
  button.addEventListener("click", async () => {
    const command = button.previousElementSibling;
    getSelection().selectAllChildren(command);
    try {
      await navigator.clipboard.writeText(command.textContent);
      button.textContent = "Copied";
    } catch {
      button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
    }
    setTimeout(() => (button.textContent = "Copy"), 1500);
  });
}

function openLinkedFinding() {
  const finding = document.getElementById(location.hash.slice(1));
  if (finding) finding.open = true;
}
addEventListener("hashchange", openLinkedFinding);
openLinkedFinding();
