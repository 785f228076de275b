// Package podcopy copies a file or a folder to or from a container, which must have sh and tar. As with cp, a
// destination that is a folder, or ends in a slash, gets the source under its own name.
package podcopy

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"k8s.io/client-go/tools/remotecommand"
)

const (
	// doneMark ends the output of a script that has succeeded. A broken connection may look like success.
	doneMark = "remora: done"
	// maxKept bounds what is kept of a script's messages.
	maxKept = 2 << 10
)

var errCutShort = errors.New("the connection ended before the copy did")

// A Copier copies to and from one container.
type Copier struct {
	// Exec runs a command there.
	Exec func(ctx context.Context, command []string, streams remotecommand.StreamOptions) error
	// Warn is told of each thing that is left out.
	Warn func(format string, args ...any)
}

// Total counts the regular files of a copy.
type Total struct {
	Files int
	Bytes int64
}

func (t *Total) add(size int64) { t.Files, t.Bytes = t.Files+1, t.Bytes+size }

// run runs a script that has a path as $1. One that starts with ~ is in the home folder.
func (c Copier) run(ctx context.Context, script, path string, in io.Reader, out io.Writer) error {
	if path == "~" || strings.HasPrefix(path, "~/") {
		script, path = "cd\n"+script, "."+path[1:]
	} else if !strings.HasPrefix(path, "/") {
		path = "./" + path // It is then never taken for an option.
	}
	var messages tail
	command := []string{"sh", "-ec", script + "\nprintf '" + doneMark + "'", "sh", path}
	err := c.Exec(ctx, command, remotecommand.StreamOptions{Stdin: in, Stdout: out, Stderr: &messages})
	if err != nil && ctx.Err() == nil && len(messages) > 0 {
		return fmt.Errorf("%s (%w)", bytes.TrimSpace(messages), err)
	}
	return err
}

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(text []byte) (int, error) {
	*t = append(*t, text...)
	*t = (*t)[max(0, len(*t)-maxKept):]
	return len(text), nil
}

// beforeMark returns a script's output, if that is whole.
func (t *tail) beforeMark() (string, error) {
	if text, whole := strings.CutSuffix(string(*t), doneMark); whole {
		return text, nil
	}
	return "", errCutShort
}
