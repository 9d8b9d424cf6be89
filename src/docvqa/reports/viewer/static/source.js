// Where the data comes from: the page itself in report.html, and otherwise the server that sent it.

const embedded = new Map([...document.querySelectorAll("script[data-name]")].map((n) => [n.dataset.name, n]));
const served = embedded.size === 0;
// The token goes with each request, since a cookie would also be sent to every other port of the machine.
const withToken = (name) => name + location.search;

async function load(name) {
  if (served) {
    const response = await fetch(withToken(name));
    if (!response.ok) throw new Error(await response.text(), { cause: response.status });
    return response.json();
  }
  if (!embedded.has(name)) {
    throw new Error("The steps of this episode were left out to keep the report small. docvqa view shows them.");
  }
  const bytes = Uint8Array.from(atob(embedded.get(name).textContent), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

/** `trial` is an entry of a question's trials, which knows its run. */
async function loadEpisode(trial) {
  const episode = await load(trial.name);
  if (episode.message) throw new Error(episode.message);
  return { ...episode, name: trial.name, prefix: trial.run.prefix };
}

/** The picture as the server makes it again, marked with whether that is what the model was sent. */
async function remade(episode, index) {
  const response = await fetch(withToken(`${episode.name}/pictures/${index}`)).catch(() => null);
  if (!response?.ok) return null;
  const [reader, content] = [new FileReader(), await response.blob()];
  await new Promise((resolve) => Object.assign(reader, { onloadend: resolve }).readAsDataURL(content));
  const image = await decode(reader.result);
  if (image) image.dataset.sent = response.headers.get("As-Sent");
  return image;
}

function imageAddress(prefix, file) {
  if (served) return withToken(`${prefix}images/${encodeURIComponent(file)}`);
  const node = embedded.get(`images/${file}`);
  return node && `data:${node.type};base64,${node.textContent}`;
}

const KEPT_IMAGES = 12;
const decoded = new Map();

/** Resolves to null if the image is not there. */
function storedImage(prefix, file) {
  const image = decoded.get(file) ?? decode(file && imageAddress(prefix, file));
  image.then((found) => found || decoded.delete(file));
  decoded.delete(file);
  decoded.set(file, image);
  if (decoded.size > KEPT_IMAGES) decoded.delete(decoded.keys().next().value);
  return image;
}

function decode(address) {
  if (!address) return Promise.resolve(null);
  return new Promise((resolve) => {
    const image = h("img", { alt: "", onload: () => resolve(image), onerror: () => resolve(null), src: address });
  });
}
