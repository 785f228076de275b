package plugin

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"sync"
	"time"
	"unicode"

	"golang.org/x/term"
)

// A colour is the parameter of an ANSI escape.
type colour string

const (
	bold   colour = "1"
	red    colour = "1;31"
	green  colour = "32"
	yellow colour = "33"
)

// palette paints if it is true.
type palette bool

func (p palette) paint(c colour, text string) string {
	if !p || c == "" {
		return text
	}
	return "\x1b[" + string(c) + "m" + text + "\x1b[0m"
}

// terminalFD returns the file descriptor of a stream that is a terminal.
func terminalFD(stream any) (fd int, isTerminal bool) {
	file, ok := stream.(*os.File)
	if !ok {
		return 0, false
	}
	return int(file.Fd()), term.IsTerminal(int(file.Fd()))
}

// animates reports whether a stream is a terminal that understands escapes.
func animates(stream io.Writer) bool {
	fd, isTerminal := terminalFD(stream)
	return isTerminal && os.Getenv("TERM") != "dumb" && enableEscapes(fd)
}

func paletteFor(stream io.Writer) palette {
	return palette(os.Getenv("NO_COLOR") == "" && animates(stream))
}

var colourCodes = regexp.MustCompile("\x1b\\[[0-9;]*m")

// plain keeps what others wrote, such as a status message, from driving the terminal.
func plain(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' || unicode.Is(unicode.Bidi_Control, r) {
			return ' '
		}
		return r
	}, colourCodes.ReplaceAllString(text, ""))
}

// oneLine is plain for a table's cell.
func oneLine(text string) string { return strings.Join(strings.Fields(plain(text)), " ") }

const ellipsis = "..."

// clip shortens text to a number of characters. Unlike raystatus.Clip it counts no bytes, as it is for a screen.
func clip(text string, width int) string {
	if runes := []rune(text); width > len(ellipsis) && len(runes) > width {
		return string(runes[:width-len(ellipsis)]) + ellipsis
	}
	return text
}

// terminal is standard error: messages, and below them at most one line of progress.
type terminal struct {
	file     io.Writer
	palette  palette
	animated bool

	mu    sync.Mutex
	doing string
	since time.Time
	timer *time.Timer
}

func newTerminal(file io.Writer) *terminal {
	return &terminal{file: file, palette: paletteFor(file), animated: animates(file)}
}

const (
	eraseLine     = "\r\x1b[K"
	frameInterval = 120 * time.Millisecond
)

// Write prints whole lines above the progress.
func (t *terminal) Write(lines []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.timer != nil {
		fmt.Fprint(t.file, eraseLine)
	}
	return t.file.Write(lines)
}

// Say prints a line.
func (t *terminal) Say(format string, args ...any) {
	fmt.Fprintln(t, plain(fmt.Sprintf(format, args...)))
}

// sayAs prints a line that begins with a coloured label.
func (t *terminal) sayAs(c colour, label, format string, args ...any) {
	fmt.Fprintln(t, t.palette.paint(c, label), plain(fmt.Sprintf(format, args...)))
}

// Warn prints a warning.
func (t *terminal) Warn(format string, args ...any) { t.sayAs(yellow, "warning:", format, args...) }

func (t *terminal) warnAll(warnings []string) {
	for _, warning := range warnings {
		t.Warn("%s", warning)
	}
}

// Blocked prints a cause, and what to try.
func (t *terminal) Blocked(cause, advice string) {
	t.sayAs(yellow, "Held up:", "%s", cause)
	t.sayAs(bold, "Try:", "%s", advice)
}

// Progress says what is being waited for, or with "" that nothing is. A terminal shows it beside a
// spinner; anything else gets a line for each change.
func (t *terminal) Progress(doing string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	doing = oneLine(doing)
	changed := doing != t.doing
	switch t.doing = doing; {
	case !t.animated:
		if changed && doing != "" {
			fmt.Fprintln(t.file, doing)
		}
	case doing == "" && t.timer != nil:
		t.timer.Stop()
		t.timer = nil
		fmt.Fprint(t.file, eraseLine)
	case doing != "" && t.timer == nil:
		t.since, t.timer = time.Now(), time.AfterFunc(0, t.spin)
	}
}

func (t *terminal) spin() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.timer == nil {
		return
	}
	const frames = `|/-\`
	fd, _ := terminalFD(t.file)
	width, _, err := term.GetSize(fd)
	if err != nil || width == 0 {
		width = 80
	}
	waited := time.Since(t.since)
	frame := frames[int(waited/frameInterval)%len(frames)]
	line := fmt.Sprintf("%c %s %s", frame, waited.Truncate(time.Second), t.doing)
	fmt.Fprint(t.file, eraseLine, clip(line, width-1)) // A line that wrapped could not be erased.
	t.timer.Reset(frameInterval)
}
