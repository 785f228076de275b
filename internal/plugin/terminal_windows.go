package plugin

import "golang.org/x/sys/windows"

// enableEscapes has a console interpret escapes, which the older ones do only when asked.
func enableEscapes(fd int) bool {
	var mode uint32
	console := windows.Handle(fd)
	return windows.GetConsoleMode(console, &mode) == nil &&
		windows.SetConsoleMode(console, mode|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING) == nil
}
