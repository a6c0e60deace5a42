// A picture that reports where it was clicked, in fractions of its size. Arrow keys nudge that.
const NUDGES = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const STEP = 0.02;

export default function ({ data, parentElement, setTriggerValue }) {
  const image = parentElement.querySelector("img");
  image.src = data.image;
  image.onclick = (event) => {
    const frame = image.getBoundingClientRect();
    setTriggerValue("place", [(event.clientX - frame.x) / frame.width, (event.clientY - frame.y) / frame.height]);
  };
  image.onkeydown = (event) => {
    if (!NUDGES[event.key]) return;
    event.preventDefault();
    setTriggerValue("place", data.place.map((share, axis) => share + STEP * NUDGES[event.key][axis]));
  };
  image.style.width = `min(100%, ${data.aspect * 58}vh)`;
}
