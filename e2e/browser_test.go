//go:build real

package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	kit "perch/internal/testkit"
)

// page is a tab of a real browser. Any error in its console fails the test.
type page struct {
	t   *testing.T
	ctx context.Context
}

func openPage(t *testing.T, url string) page {
	t.Helper()
	// chromedp turns the sandbox off for root alone.
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.WindowSize(1180, 760), chromedp.DisableGPU,
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1"))
	browser, closeBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(browser)
	var watching sync.WaitGroup
	t.Cleanup(func() { closeTab(); closeBrowser(); watching.Wait() })
	console := chromedp.Console(ctx)
	watching.Go(func() {
		for message, err := range console {
			if err == nil && (message.IsException() || message.Type == "error") {
				t.Errorf("the console has %s", message)
			}
		}
	})
	p := page{t, ctx}
	p.do(chromedp.Navigate(url))
	return p
}

func (p page) do(actions ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	kit.Must(p.t, chromedp.Do(p.ctx, actions...))
}

func (p page) eval(script string) (value any) {
	p.t.Helper()
	value, _ = chromedp.Run(p.ctx, chromedp.Evaluate[any](script)) // it fails while a page loads
	return value
}

func (p page) await(condition string) {
	p.t.Helper()
	kit.Eventually(p.t, condition, func() bool { return p.eval(condition) == true })
}

func (p page) awaitText(selector, text string) {
	p.t.Helper()
	p.await(fmt.Sprintf(`[...document.querySelectorAll(%q)].some(e => e.textContent.includes(%q))`, selector, text))
}

func (p page) say(text string) {
	p.t.Helper()
	p.await(`document.readyState == "complete" && !document.querySelector("#send").hidden`)
	p.eval(`document.querySelector("#prompt").value = ` + kit.JSON(text))
	p.do(chromedp.SendKeys(chromedp.CSS("#prompt"), "\r"))
}

func (p page) click(selector string) {
	p.t.Helper()
	p.await(fmt.Sprintf(`document.querySelector(%q)?.checkVisibility()`, selector))
	p.do(chromedp.Click(chromedp.CSS(selector)))
}

// look checks that nothing overflows, wide and light or narrow and dark. It
// saves pictures in the folder that PERCH_SCREENSHOTS names, if any.
func (p page) look(name string) {
	p.t.Helper()
	for _, view := range []struct {
		theme string
		width int64
	}{{"dark", 390}, {"light", 1180}} {
		p.do(chromedp.EmulateViewport(view.width, 760))
		theme := emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: view.theme}}}
		_, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, theme)
		kit.Must(p.t, err)
		if p.eval(`[...document.querySelectorAll("html, #scroller")].some(e => e.scrollWidth > e.clientWidth)`) != false {
			p.t.Errorf("%s overflows at a width of %d", name, view.width)
		}
		if dir := os.Getenv("PERCH_SCREENSHOTS"); dir != "" {
			picture, err := chromedp.Run(p.ctx, chromedp.CaptureScreenshot())
			kit.Must(p.t, err)
			kit.Write(p.t, filepath.Join(dir, name+"-"+view.theme+".png"), string(picture))
		}
	}
}

func TestAChatWithTheStarterInTheDashboard(t *testing.T) {
	u, brain := newChatter(t)
	u.run("up", "--no-browser")
	p := openPage(t, u.status("dashboard.url"))
	p.look("signed-out")
	p.click("button.primary")
	p.awaitText("main", "A signed-in tab was opened")
	p.do(chromedp.Navigate(strings.TrimSpace(kit.Read(u.path("opened")))))
	p.awaitText("#sidebar", "9 tools")
	if p.look("empty"); p.eval("document.cookie") != "" {
		t.Error("a script can read the session")
	}

	p.say(u.note("refused"))
	p.await(`document.querySelector(".approval") != null`)
	p.look("approval")
	p.do(chromedp.SendKeys(chromedp.CSS(".approval input"), "not that\r"))
	p.awaitText(".answer", "the user declined, saying: not that")
	p.say(u.note("once"))
	p.await(`document.querySelector(".approval") != null`)
	p.do(chromedp.Reload()) // the question is still there
	p.click(`.approval [value="once"]`)
	p.awaitText(".answer", `"text":"once"`)
	p.say(u.note("always"))
	p.click(`.approval [value="always"]`)
	p.say(u.note("remembered"))
	p.awaitText(".answer", `"text":"remembered"`)
	u.expectNotes("once always remembered")

	p.say("hang half an answer")
	p.awaitText(".answer", "half an answer") // seen before it has ended
	brain.Release()
	p.awaitText(".answer", "half an answer released")
	p.say("hang another")
	p.awaitText(".answer", "another")
	p.click("#stop")
	p.awaitText(".remark", "Stopped.")

	const markup = "**Bold**, <img src=x onerror=alert(1)> ![a](http://127.0.0.1:1/a.png) [b](javascript:alert(1)) <javascript:alert(2)>\n\n" +
		"<script>alert(3)</script>\n\n| a | b |\n|--:|---|\n| 1 | 2 |\n\n```go\nfmt.Println(\"a line of code that is far too long for the screen of a telephone\")\n```"
	p.say(markup)
	p.awaitText(".answer pre", "telephone")
	p.awaitText(".answer", "<script>alert(3)</script>")
	if found := p.eval(`["img", "script", "[href^=javascript]", "strong", "table"].map(s => document.querySelectorAll("#transcript " + s).length).join()`); found != "0,0,0,1,1" {
		t.Errorf("of img, script, script links, strong and table there are %v", found)
	}
	p.look("chat")
}
