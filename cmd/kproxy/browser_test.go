package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	it "kproxy/internal/ingest/ingesttest"
)

// browser is a tab of headless Chromium.
type browser struct {
	t   *testing.T
	tab context.Context
}

func startBrowser(t *testing.T) *browser {
	t.Helper()
	path, err := exec.LookPath("chromium")
	if err != nil {
		const advice = "chromium is not on the PATH; install it with: apt-get install chromium"
		if os.Getenv("CI") == "" {
			t.Skip(advice)
		}
		t.Fatal(advice)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 10*it.Patience)
	t.Cleanup(cancel)
	// The defaults turn off sync and background networking, and the sandbox only for root.
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WSURLReadTimeout(4*it.Patience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	b := &browser{t, ctx}
	b.do(chromedp.EmulateViewport(1280, 800))
	return b
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	it.Must(b.t, chromedp.Do(b.tab, steps...))
}

// eval returns the value of an expression as a string.
func (b *browser) eval(format string, args ...any) string {
	b.t.Helper()
	value, err := chromedp.Run(b.tab, chromedp.Evaluate[string]("String("+fmt.Sprintf(format, args...)+")"))
	it.Must(b.t, err)
	return value
}

func (b *browser) count(selector string) string {
	b.t.Helper()
	return b.eval("document.querySelectorAll(%q).length", selector)
}

// await blocks until an element is visible and its text matches, and returns the last group.
func (b *browser) await(selector, pattern string) string {
	b.t.Helper()
	re, text, matched := regexp.MustCompile(pattern), "", false
	defer func() {
		if !matched {
			b.t.Logf("%s shows:\n%s", selector, text)
		}
	}()
	it.Await(b.t, selector+" to match "+pattern, func() bool {
		text = b.eval("[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.innerText).join()", selector)
		matched = re.MatchString(text)
		return matched
	})
	return re.FindStringSubmatch(text)[re.NumSubexp()]
}

// look checks that the page fits a wide and a narrow screen. With
// KPROXY_SCREENSHOTS set to a directory, it saves each there, light and dark.
func (b *browser) look(name string) {
	b.t.Helper()
	for _, width := range []int64{390, 1280} {
		b.do(chromedp.EmulateViewport(width, 800))
		if excess := b.eval("document.documentElement.scrollWidth - document.documentElement.clientWidth"); excess != "0" {
			b.t.Errorf("%s: the page is %s pixels too wide for %d", name, excess, width)
		}
		dir := os.Getenv("KPROXY_SCREENSHOTS")
		if dir == "" {
			continue
		}
		for _, scheme := range []string{"dark", "light"} {
			_, err := chromedp.Call(b.tab, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
			it.Must(b.t, err)
			image, err := chromedp.Run(b.tab, chromedp.FullScreenshot(100))
			it.Must(b.t, err)
			it.Must(b.t, os.WriteFile(filepath.Join(dir, fmt.Sprintf("%s-%d-%s.png", name, width, scheme)), image, 0o600))
		}
	}
}
