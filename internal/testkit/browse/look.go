package browse

import (
	"os"
	"path/filepath"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	kit "perch/internal/testkit"
)

const phoneWidth = 390

// findFaults is a script for what axe-core finds serious, and for what is wider than its place.
const findFaults = `(async () => {
	await Promise.all(document.getAnimations().filter(a => a instanceof CSSTransition).map(a => a.finished.catch(() => {})));
	const {violations} = await axe.run(document, {resultTypes: ["violations"], preload: false});
	const faults = violations.filter(v => ["serious", "critical"].includes(v.impact))
		.flatMap(v => v.nodes.map(n => v.id + " at " + n.target + ": " + n.failureSummary));
	for (const e of document.querySelectorAll("html, .scroller, .top, .inbox, dialog[open]"))
		if (e.scrollWidth > e.clientWidth) faults.push(e.cloneNode().outerHTML + " overflows");
	return faults.join("\n");
})()`

// Look checks the page narrow and dark, and wide and light. If PERCH_SCREENSHOTS
// names a folder, it checks the other two pairs too, and saves a picture of each.
func (p Page) Look(name string) {
	p.T.Helper()
	views := []struct {
		size, theme string
		width       int64
	}{{"phone", "light", phoneWidth}, {"wide", "dark", width}, {"phone", "dark", phoneWidth}, {"wide", "light", width}}
	if os.Getenv("PERCH_SCREENSHOTS") == "" {
		views = views[2:]
	}
	if p.Await(`document.readyState == "complete"`); p.Eval(`"axe" in window`) != true {
		p.Eval(kit.Read(kit.Cached(p.T, "npm", "node_modules", "axe-core", "axe.min.js")))
	}
	for _, view := range views {
		p.Resize(view.width, height)
		theme := emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: view.theme}}}
		_, err := chromedp.Call(p.Ctx, emulation.SetEmulatedMedia, theme)
		kit.Must(p.T, err)
		if faults := p.Eval(findFaults); faults != "" {
			p.T.Errorf("%s, %s and %s:\n%v", name, view.size, view.theme, faults)
		}
		p.save(name + "-" + view.size + "-" + view.theme)
	}
}

// Resize gives the window another size.
func (p Page) Resize(width, height int64) {
	p.T.Helper()
	p.Do(chromedp.EmulateViewport(width, height))
}

func (p Page) save(name string) {
	if dir := os.Getenv("PERCH_SCREENSHOTS"); dir != "" {
		picture, err := chromedp.Run(p.Ctx, chromedp.CaptureScreenshot())
		kit.Must(p.T, err)
		kit.Write(p.T, filepath.Join(dir, name+".png"), string(picture))
	}
}
