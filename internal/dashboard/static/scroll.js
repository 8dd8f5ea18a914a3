// Scrolling in a list that grows at its end.

/**
 * Keeps the end of content in view for as long as the reader stays there.
 * @param {HTMLElement} scroller
 * @param {HTMLElement} content
 * @param {(following: boolean) => void} [changed]
 * @returns {(following: boolean) => void} Starts or stops following the end.
 */
export function followEnd(scroller, content, changed) {
  let following = true;
  let top = 0;
  const keepUp = () => following && scroller.scrollTo(0, scroller.scrollHeight);
  scroller.addEventListener("scroll", () => {
    // Only scrolling up stops the following, since the content may have grown since the last scroll to its end.
    const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 24;
    following = atEnd || (following && scroller.scrollTop >= top);
    top = scroller.scrollTop;
    changed?.(following);
  });
  const sizes = new ResizeObserver(keepUp);
  sizes.observe(content);
  sizes.observe(scroller);
  return (wanted) => {
    following = wanted;
    keepUp();
    changed?.(following);
  };
}
