// Shows the frames that were computed with the fit. Nothing is solved here.
(() => {
  const element = (id) => document.getElementById(id);
  const { captions, frames } = JSON.parse(element("frames").textContent);
  const slider = element("epoch");
  const button = element("play");
  let timer = null;

  function show(frame) {
    slider.value = frame;
    element("caption").textContent = captions[frame];
    for (const [id, points] of Object.entries(frames)) {
      element(id).setAttribute("points", points[frame]);
    }
  }

  function stop() {
    clearInterval(timer);
    timer = null;
    button.textContent = "Play";
  }

  function play() {
    const last = captions.length - 1;
    if (slider.valueAsNumber === last) show(0);
    button.textContent = "Pause";
    timer = setInterval(() => {
      if (slider.valueAsNumber === last) stop();
      else show(slider.valueAsNumber + 1);
    }, Math.min(600, 8000 / captions.length));
  }

  slider.addEventListener("input", () => {
    stop();
    show(slider.valueAsNumber);
  });
  button.addEventListener("click", () => (timer ? stop() : play()));
})();
