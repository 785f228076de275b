package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/past"
)

func historyDownloadCommand(a *app) *cobra.Command {
	return a.savingRun(&cobra.Command{
		Use: "download NAME|TYPE/NAME", Short: "Save a run with all its logs as a zip file",
		Example: `  kubectl ray history download train
  kubectl ray history download train --out /tmp/train.zip`,
	}, ".zip", (*past.Client).Download, "")
}

func historyTraceCommand(a *app) *cobra.Command {
	return a.savingRun(&cobra.Command{
		Use: "trace NAME|TYPE/NAME", Short: "Save a timeline of a run's tasks, for Perfetto",
		Example: "  kubectl ray history trace train --attempt 2",
	}, ".trace.json", (*past.Client).Trace, "Open it at https://ui.perfetto.dev.")
}

type runCopier func(*past.Client, context.Context, history.Query, io.Writer) error

// savingRun makes a command save something of a run, and print the file's name and any advice.
func (a *app) savingRun(cmd *cobra.Command, extension string, copyRun runCopier, advice string) *cobra.Command {
	var file string
	cmd.Flags().StringVar(&file, "out", "", "The new `file` to write, or - (default: NAME-RUN"+extension+")")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if _, err := os.Lstat(file); err == nil && file != "-" {
			return errExists(file)
		}
		return nil
	}
	return a.onRun(cmd, func(ctx context.Context, c *ops.Client, run *history.Run, query history.Query) error {
		write := func(out io.Writer) error { return copyRun(c.History, ctx, query, out) }
		if file == "-" {
			return write(a.out)
		}
		file = cmp.Or(file, filepath.Base(oneLine(run.Name+"-"+shortID(run.ID)+extension)))
		if err := writeNewFile(file, write); err != nil {
			return err
		}
		fmt.Fprintln(a.out, file)
		if advice != "" {
			a.Say("%s", advice)
		}
		return nil
	})
}

func errExists(file string) error {
	return fmt.Errorf("%s exists already; remove it, or name another file with --out", file)
}

// writeNewFile leaves no file if it fails. Only the user may read it, as logs can hold secrets.
func writeNewFile(name string, write func(io.Writer) error) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return errExists(name)
	} else if err != nil {
		return fmt.Errorf("--out: %w", err)
	}
	if err := errors.Join(write(file), file.Close()); err != nil {
		return errors.Join(err, os.Remove(name))
	}
	return nil
}
