// A report's settings, and its buttons that save a figure. It follows board.js.
const { settings } = JSON.parse(byId("data").textContent);
const PNG_SCALE = 3;

function saveFigure(section, format) {
  const image = new Image();
  image.onload = () => {
    const canvas = document.createElement("canvas");
    [canvas.width, canvas.height] = [PNG_SCALE * image.width, PNG_SCALE * image.height];
    canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
    const link = document.createElement("a");
    link.href = format === "png" ? canvas.toDataURL() : image.src;
    link.download = `${section.id}.${format}`;
    link.click();
  };
  // Even on a phone, `src` is the wide layout, which is the one for a paper.
  image.src = section.querySelector("img").src;
}

for (const button of document.querySelectorAll("[data-save]")) {
  button.onclick = () => saveFigure(button.closest("section"), button.dataset.save);
}
byId("settings").textContent = JSON.stringify(settings, null, 2);
