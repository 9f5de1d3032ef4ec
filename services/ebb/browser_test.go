package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// A browser is one tab of a headless Chromium.
type browser struct {
	t   *testing.T
	tab context.Context
}

func findChromium(t *testing.T) string {
	t.Helper()
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	if os.Getenv("CI") == "true" {
		t.Fatal("Chromium is not installed")
	}
	t.Skip("Chromium is not installed")
	return ""
}

func newBrowser(t *testing.T, program string) *browser {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.NoSandbox,
		chromedp.WSURLReadTimeout(patience), chromedp.IgnoreCertErrors,
		chromedp.WindowSize(1200, 500), chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules",
			"MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"))
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	tab, _ := chromedp.NewContext(allocator)
	t.Cleanup(func() {
		_ = chromedp.Cancel(tab) // it asks the browser to end its own children, and stop insists
		stop()
	})
	must(0, chromedp.Do(tab))
	return &browser{t, tab}
}

// newTab opens another tab of the same browser.
func (b *browser) newTab() *browser {
	tab, _ := chromedp.NewContext(b.tab) // it closes with the browser
	must(0, chromedp.Do(tab))
	return &browser{b.t, tab}
}

func (b *browser) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.tab, patience)
	defer cancel()
	if err := chromedp.Do(ctx, actions...); err != nil {
		b.t.Fatal(err)
	}
}

// open does not wait for the page, which may lead on to another.
func (b *browser) open(url string) {
	b.t.Helper()
	b.do(chromedp.Evaluate[chromedp.Void](fmt.Sprintf("window.left = true; location.href = %q", url)))
	b.await("!window.left && document.readyState == 'complete'")
}

// typeInto finds its element by script, since the ids of chromedp's nodes go stale while a page loads.
func (b *browser) typeInto(selector, keys string) {
	b.t.Helper()
	b.await(fmt.Sprintf(
		"document.readyState == 'complete' && (e => (e?.focus(), e === document.activeElement))(document.querySelector(%q))", selector))
	b.do(chromedp.KeyEvent(keys))
}

func (b *browser) press(selector string) {
	b.t.Helper()
	b.typeInto(selector, kb.Enter)
}

// value returns that of an expression as text, or the error of a page that is being replaced.
func (b *browser) value(expression string) string {
	text, err := chromedp.Run(b.tab, chromedp.Evaluate[string]("String("+expression+")"))
	if err != nil {
		return err.Error()
	}
	return text
}

func (b *browser) await(condition string) {
	b.t.Helper()
	eventually(b.t, condition, func() bool { return b.value(condition) == "true" })
}

// awaitText never reloads, so whatever it sees arrive has come live.
func (b *browser) awaitText(selector, want string) {
	b.t.Helper()
	eventually(b.t, selector+" says "+want, func() bool {
		return strings.Contains(b.value(fmt.Sprintf("document.querySelector(%q)?.textContent", selector)), want)
	})
}
