// What a step's JavaScript can call. It shares the page's DOM, but none of its globals.
// `what` is a CSS selector or an element.
const $ = (what) => (typeof what === "string" ? document.querySelector(what) : what);
const $$ = (selector) => [...document.querySelectorAll(selector)];
const must = (what) => {
  if (!what) throw new Error("the element is not on the page");
  if (!$(what)) throw new Error(`nothing matches ${what}`);
  return $(what);
};
const box = (what) => must(what).getBoundingClientRect();
const centre = (what) => [box(what).x + box(what).width / 2, box(what).y + box(what).height / 2];
const css = (what, name, pseudo) => getComputedStyle(must(what), pseudo).getPropertyValue(name);
const text = (what) => must(what).innerText.trim();
const near = (a, b, slack = 1) => Math.abs(a - b) <= slack;
const focused = (what) => must(what).contains(document.activeElement);
const shown = (what) =>
  must(what).checkVisibility({ opacityProperty: true, visibilityProperty: true }) &&
  box(what).width > 0 &&
  box(what).height > 0;
const hidden = (what) => !shown(what);
const onTop = (what) =>
  shown(what) && must(what).contains(document.elementFromPoint(...centre(what)));
const seek = (share) => {
  for (const animation of document.getAnimations()) {
    const { delay, activeDuration } = animation.effect.getComputedTiming();
    if (animation.timeline === document.timeline && Number.isFinite(activeDuration))
      animation.currentTime = delay + activeDuration * share;
  }
};
const frames = async (count) => {
  while (count-- > 0) await new Promise(requestAnimationFrame);
};

// The rest is for the grader. Waits count frames, so a busy machine only makes them longer.
class _Point extends Array {}
const _attempt = async (job) => {
  try {
    return { value: await job() };
  } catch (error) {
    return { problem: String(error).slice(0, 200) };
  }
};
const _within = async (limit, job) => {
  let result;
  const ended = job.then((value) => (result = value));
  while (!result && limit-- > 0) await Promise.race([ended, frames(1)]);
  return result ?? { problem: "it never ended" };
};
const _poll = async (patience, test) => {
  await frames(2); // or "still closed" would pass before the page had reacted
  while (document.readyState !== "complete") await frames(1);
  for (;;) {
    const { value, problem } = await _attempt(test);
    if (value) return { value: value instanceof _Point ? [...value] : true };
    if (patience-- <= 0) return { problem: problem ?? `it stayed ${value === "" ? "empty" : value}` };
    await frames(1);
  }
};
const _aim = (selector) => {
  let last;
  return () => {
    if (!must(selector).checkVisibility({ visibilityProperty: true }))
      throw new Error(`${selector} is not shown`);
    if (!must(selector).contains(document.elementFromPoint(...centre(selector))))
      must(selector).scrollIntoView({ block: "nearest", inline: "nearest", behavior: "instant" });
    if (last !== (last = String(centre(selector)))) throw new Error(`${selector} keeps moving`);
    return _Point.from(centre(selector));
  };
};
