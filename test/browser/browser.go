// Package browser drives a headless Chromium for the console's tests, with a real mouse and keyboard.
// Each step waits until it can be taken, and fails the test if it never can.
package browser

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/target"
	"github.com/chromedp/chromedp"

	"github.com/remora-ray/remora/test/harness"
)

// ForeignHost resolves to loopback in the browser, as a name does whose owner rebinds it.
const ForeignHost = "foreign.test"

var installed = sync.OnceValues(func() (string, error) { return harness.Install(context.Background(), "chromium") })

// Tab is one tab of a browser.
type Tab struct {
	test  *harness.Namespace
	ctx   context.Context
	mouse [2]float64
}

// Open starts a browser that can reach only loopback, and opens an address. The test fails if the
// page throws an exception or breaks its content security policy.
func Open(test *harness.Namespace, url string) *Tab {
	test.T.Helper()
	return open(test, url, "EXCLUDE *.localhost")
}

// OpenAt is Open with the names under .localhost at another address of loopback.
func OpenAt(test *harness.Namespace, ip, url string) *Tab {
	test.T.Helper()
	return open(test, url, "MAP *.localhost "+ip)
}

func open(test *harness.Namespace, url, localhostRule string) *Tab {
	test.T.Helper()
	tools, err := installed()
	test.Must(err)
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(filepath.Join(tools, "chromium")), chromedp.StartTimeout(3*time.Minute), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("ignore-certificate-errors", true),
		chromedp.Flag("host-resolver-rules",
			"MAP "+ForeignHost+" 127.0.0.1, "+localhostRule+", MAP * ~NOTFOUND, EXCLUDE 127.*.*.*"))
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	test.T.Cleanup(stop)
	tab := attach(allocator, test)
	tab.watchForFaults()
	tab.Go(url)
	return tab
}

func attach(parent context.Context, test *harness.Namespace, options ...chromedp.ContextOption) *Tab {
	test.T.Helper()
	ctx, closeTab := chromedp.NewContext(parent, options...)
	test.T.Cleanup(closeTab)
	test.Must(chromedp.Do(ctx, chromedp.EmulateViewport(1440, 900))) // The first call's context is the tab's life.
	patient := *test
	patient.Interval = 50 * time.Millisecond
	return &Tab{test: &patient, ctx: ctx}
}

func (t *Tab) watchForFaults() {
	ctx, stop := context.WithCancel(t.ctx)
	messages := chromedp.Console(ctx)
	var reader sync.WaitGroup
	reader.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			breaksPolicy := strings.Contains(message.Text, "Content Security Policy") &&
				!strings.Contains(message.Text, ForeignHost)
			if message.Type == chromedp.ConsoleException || breaksPolicy {
				t.test.T.Errorf("the page reported: %s", message.Text)
			}
		}
	})
	t.test.T.Cleanup(func() {
		stop()
		reader.Wait()
	})
}

func run[T any](t *Tab, action chromedp.Action[T]) (T, error) {
	ctx, cancel := context.WithTimeout(t.ctx, t.test.Timeout)
	defer cancel()
	return chromedp.Run(ctx, action)
}

func must[T any](t *Tab, action chromedp.Action[T]) T {
	t.test.T.Helper()
	result, err := run(t, action)
	t.test.Must(err)
	return result
}

func call[P, R any](t *Tab, command cdp.Command[P, R], params P) {
	t.test.T.Helper()
	must(t, func(ctx context.Context, _ *chromedp.Target) (R, error) { return chromedp.Call(ctx, command, params) })
}

// script calls a JavaScript function with arguments.
func script[T any](function string, args ...any) chromedp.Action[T] {
	encoded, _ := json.Marshal(append([]any{}, args...)) // They are strings and numbers.
	return chromedp.Evaluate[T](fmt.Sprintf("(%s)(...%s)", function, encoded), chromedp.EvalAwaitPromise)
}

// Eval returns what a JavaScript function, which may be async, makes of some arguments.
func Eval[T any](t *Tab, function string, args ...any) T {
	t.test.T.Helper()
	return must(t, script[T](function, args...))
}

// Go enters an address, as in the address bar.
func (t *Tab) Go(url string) {
	t.test.T.Helper()
	Eval[bool](t, `() => window.left = true`)
	call(t, page.Navigate, page.NavigateParams{URL: url})
	// A change of the fragment keeps the document, and a redirect changes the address.
	const loaded = `url => (!window.left || location.href === url) && document.readyState === "complete"`
	t.Until("the page to load", loaded, url)
}

// Reload loads the page anew.
func (t *Tab) Reload() {
	t.test.T.Helper()
	must(t, chromedp.Reload())
}

// Until waits until a JavaScript function returns true.
func (t *Tab) Until(what, function string, args ...any) {
	t.test.T.Helper()
	t.test.Eventually(what, func() error {
		holds, err := run(t, script[bool](function, args...))
		if err == nil && !holds {
			text, _ := run(t, script[string](`() => document.body.innerText.slice(0, 3000)`))
			err = fmt.Errorf("the page says:\n%s", text)
		}
		return err
	})
}

// find gives the first visible element that matches a selector and has all of some texts.
const find = `((selector, ...texts) => [...document.querySelectorAll(selector)].find(element =>
	element.checkVisibility() && texts.every(text => element.innerText.replace(/\s+/g, " ").includes(text))))`

func query(selector string, texts []string) (args []any) {
	for _, text := range append([]string{selector}, texts...) {
		args = append(args, text)
	}
	return args
}

// See waits for an element that shows all of the texts. Any white space reads as one space.
func (t *Tab) See(selector string, texts ...string) {
	t.test.T.Helper()
	t.Until(fmt.Sprintf("%s to show %q", selector, texts), `(...query) => !!`+find+`(...query)`,
		query(selector, texts)...)
}

// SeeNo waits until there is no such element.
func (t *Tab) SeeNo(selector string, texts ...string) {
	t.test.T.Helper()
	t.Until(fmt.Sprintf("no %s to show %q", selector, texts), `(...query) => !`+find+`(...query)`,
		query(selector, texts)...)
}

// Click clicks such an element, once nothing covers it.
func (t *Tab) Click(selector string, texts ...string) {
	t.test.T.Helper()
	// If the page moves between the aim and the click, the click is held back and made again.
	const aim = `(...query) => {
		const element = ` + find + `(...query);
		if (!element) throw new Error("there is none in: " + document.body.innerText.slice(0, 3000));
		element.scrollIntoView({block: "center"});
		sessionStorage.removeItem("clicked");
		window.aimed?.abort();
		window.aimed = new AbortController();
		addEventListener("click", event => {
			if (element.contains(event.target)) return sessionStorage.setItem("clicked", "yes");
			event.preventDefault();
			event.stopPropagation();
			sessionStorage.setItem("clicked", "no");
		}, {capture: true, once: true, signal: aimed.signal});
		const box = element.getBoundingClientRect();
		return [box.x + box.width / 2, box.y + box.height / 2];
	}`
	t.test.Eventually(fmt.Sprintf("a click on %s with %q", selector, texts), func() error {
		point, err := run(t, script[[2]float64](aim, query(selector, texts)...))
		if err != nil {
			return err
		}
		t.mouse = point
		must(t, chromedp.MouseClickXY(point[0], point[1]))
		const clickMissed = `() => !!window.aimed && sessionStorage.getItem("clicked") !== "yes"`
		if missed, _ := run(t, script[bool](clickMissed)); missed {
			return errors.New("something else is in its place")
		}
		return nil
	})
}

// Fill replaces the text of a field.
func (t *Tab) Fill(selector, text string) {
	t.test.T.Helper()
	t.See(selector)
	Eval[bool](t, `selector => { const field = `+find+`(selector); field.focus(); field.select(); return true }`,
		selector)
	call(t, input.InsertText, input.InsertTextParams{Text: text})
}

// Press presses keys, which may be the constants of chromedp's package kb.
func (t *Tab) Press(keys string) {
	t.test.T.Helper()
	must(t, chromedp.KeyEvent(keys))
}

// Follow clicks a link that opens a new tab, and returns that tab.
func (t *Tab) Follow(selector string, texts ...string) *Tab {
	t.test.T.Helper()
	ctx, cancel := context.WithTimeout(t.ctx, t.test.Timeout)
	defer cancel()
	own := chromedp.FromContext(t.ctx).Target.TargetID
	t.Click(selector, texts...)
	var opened target.ID
	t.test.Eventually("a new tab", func() error {
		targets, err := chromedp.Targets(ctx)
		for _, info := range targets {
			if info.Type == "page" && info.TargetID != own && strings.HasPrefix(info.URL, "http") {
				opened = info.TargetID
				return nil
			}
		}
		return errors.Join(err, errors.New("there is none"))
	})
	return attach(t.ctx, t.test, chromedp.WithTargetID(opened))
}

// ClickAgain adds a second click where the mouse is, which a page sees as the end of a double click.
func (t *Tab) ClickAgain() {
	t.test.T.Helper()
	must(t, chromedp.MouseClickXY(t.mouse[0], t.mouse[1], chromedp.ClickCount(2)))
}

// Download clicks an element, and returns the file of that name which the page then saves.
func (t *Tab) Download(name, selector string, texts ...string) string {
	t.test.T.Helper()
	folder := t.test.T.TempDir()
	call(t, cdpbrowser.SetDownloadBehavior,
		cdpbrowser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: folder})
	t.Click(selector, texts...)
	var content []byte
	t.test.Eventually(name+" to be saved", func() (err error) {
		if content, err = os.ReadFile(filepath.Join(folder, name)); err == nil && len(content) == 0 {
			err = errors.New("it is empty")
		}
		return err
	})
	return string(content)
}

// Close closes a tab that Follow returned, which brings the first one to the front again.
func (t *Tab) Close() {
	t.test.T.Helper()
	t.test.Must(chromedp.Cancel(t.ctx))
}

// Prefer sets the system's colour scheme, to "light" or "dark".
func (t *Tab) Prefer(scheme string) {
	t.test.T.Helper()
	features := []*emulation.MediaFeature{
		{Name: "prefers-color-scheme", Value: scheme}, {Name: "prefers-reduced-motion", Value: "reduce"},
	}
	call(t, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features})
}

// PhoneWidth is that of a small phone, in CSS pixels.
const PhoneWidth = 375

// Resize sets the window's width, and waits for the page to be drawn.
func (t *Tab) Resize(width int64) {
	t.test.T.Helper()
	must(t, chromedp.EmulateViewport(width, 900))
	Eval[float64](t, `() => new Promise(drawn => requestAnimationFrame(() => requestAnimationFrame(drawn)))`)
}

// Screenshot saves a light, a dark and a narrow picture, if REMORA_SCREENSHOTS names a folder.
func (t *Tab) Screenshot(name string) {
	t.test.T.Helper()
	folder := os.Getenv("REMORA_SCREENSHOTS")
	if folder == "" {
		return
	}
	t.test.Must(os.MkdirAll(folder, 0o755))
	for _, look := range []struct {
		name, scheme string
		width        int64
	}{{"narrow", "light", PhoneWidth}, {"dark", "dark", 1440}, {"light", "light", 1440}} {
		t.Prefer(look.scheme)
		t.Resize(look.width)
		picture := must(t, chromedp.CaptureScreenshot())
		t.test.Must(os.WriteFile(filepath.Join(folder, name+"-"+look.name+".png"), picture, 0o644))
	}
}
