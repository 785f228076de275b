package plugin

import (
	"bufio"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// openTerminal returns a new pseudo-terminal, and what appears on it.
func openTerminal(t *testing.T) (*os.File, *bufio.Reader) {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	fd, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK, 0)
	must(err)
	screen := os.NewFile(uintptr(fd), "screen")
	must(screen.SetReadDeadline(time.Now().Add(time.Minute)))
	must(unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(fd, unix.TIOCGPTN)
	must(err)
	file, err := os.OpenFile("/dev/pts/"+strconv.Itoa(number), os.O_RDWR|unix.O_NOCTTY, 0)
	must(err)
	t.Cleanup(func() { _, _ = file.Close(), screen.Close() })
	return file, bufio.NewReader(screen)
}

func TestATerminalGetsASpinnerAndColourUnlessNoColorIsSet(t *testing.T) {
	for noColor, want := range map[string]string{"": "\x1b[33mwarning:\x1b[0m late", "1": "warning: late"} {
		t.Setenv("TERM", "xterm")
		t.Setenv("NO_COLOR", noColor)
		file, screen := openTerminal(t)
		terminal := newTerminal(file)
		terminal.Progress("Starting!")
		spinner, _ := screen.ReadString('!')
		terminal.Warn("late")
		terminal.Progress("")
		message, _ := screen.ReadString('\n')
		if !strings.HasPrefix(spinner, eraseLine) || !strings.HasSuffix(spinner, "s Starting!") ||
			!strings.HasSuffix(message, eraseLine+want+"\r\n") {
			t.Errorf("with NO_COLOR=%s the terminal shows %q and %q", noColor, spinner, message)
		}
	}
}
