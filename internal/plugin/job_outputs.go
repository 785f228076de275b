package plugin

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/view"
)

// parallelOutputs is how many files are fetched at once.
const parallelOutputs = 8

// outputFetch is one run of job outputs.
type outputFetch struct {
	runFlags
	to              string
	list, overwrite bool
	format          *format
}

func jobOutputsCommand(a *app) *cobra.Command {
	f := &outputFetch{}
	cmd := &cobra.Command{
		Use: "outputs NAME", Short: "Fetch the files that a job wrote to its output folder",
		Long: "Fetch the files of a job that was submitted with --output, also after it and its cluster are gone.\n" +
			"Exit with 1 if there are none, if some were not kept, or if the job has not ended.",
		Example: `  kubectl ray job outputs train
  kubectl ray job outputs train --list
  kubectl ray job outputs train --attempt 1 --to first-try`,
		Args: argCount(1, 1), ValidArgsFunction: onlyFirst(a.completeRuns),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := f.check(cmd); err != nil {
				return err
			}
			if (f.list || f.format.chosen != "") && (f.to != "" || f.overwrite) {
				return usageError(cmd, errors.New("--list and -o save nothing, so they take no --to or --overwrite"))
			}
			return f.run(cmd.Context(), a, args[0])
		},
	}
	f.addTo(cmd)
	cmd.Flags().StringVar(&f.to, "to", "", "The `folder` to save them in (default: NAME-outputs)")
	cmd.Flags().BoolVar(&f.list, "list", false, "List the files, and save none")
	cmd.Flags().BoolVar(&f.overwrite, "overwrite", false, "Replace local files that differ")
	f.format = formatFlag(cmd, "json")
	return cmd
}

func (f *outputFetch) run(ctx context.Context, a *app, name string) error {
	c, ref, err := a.target(name, view.Job)
	if err != nil {
		return err
	}
	run, err := a.pickRun(ctx, c, ref, f.id)
	if err != nil {
		return err
	}
	query := history.QueryOf(run)
	query.Attempt = f.attempt
	kept, err := c.History.Outputs(ctx, query)
	if err != nil {
		return err
	}
	query.Attempt = kept.Attempt
	switch {
	case f.format.chosen == "json":
		err = a.printJSON(kept)
	case len(kept.Files) == 0: // It is running, or Missing says why.
	case f.list:
		err = a.printTable([]string{"PATH", "BYTES"}, outputRows(kept.Files), false, false)
	default:
		folder := cmp.Or(f.to, filepath.Base(oneLine(run.Name))+"-outputs")
		var gone []string
		if gone, err = f.save(ctx, c, query, kept.Files, folder); err == nil {
			a.Say("Saved %s of attempt %d.", counted(len(kept.Files)-len(gone), "file"), kept.Attempt)
			fmt.Fprintln(a.out, folder)
		}
		kept.Missing = append(kept.Missing, gone...)
	}
	for _, note := range kept.Missing {
		a.Warn("%s", oneLine(note))
	}
	if kept.Caveat != "" {
		a.Warn("%s", oneLine(kept.Caveat))
	}
	switch {
	case err == nil && kept.Running:
		return fmt.Errorf("%s has not ended, and its outputs are copied when it does. See: %s",
			ref, a.hint(ref.Namespace, "job", "wait", ref.Name))
	case err == nil && len(kept.Missing) > 0:
		return exitError(1)
	}
	return err
}

func outputRows(files []history.Output) (rows []row) {
	for _, file := range files {
		rows = append(rows, row{cells: map[string]string{"PATH": file.Path, "BYTES": count(file.Size)}})
	}
	return rows
}

// save writes nothing outside the folder, not even through a link. It says which files the store no longer has.
func (f *outputFetch) save(
	ctx context.Context, c *ops.Client, query history.Query, files []history.Output, folder string,
) (gone []string, _ error) {
	if err := os.MkdirAll(folder, 0o700); err != nil { // Outputs are not masked.
		return nil, fmt.Errorf("--to: %w", err)
	}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return nil, fmt.Errorf("--to: %w", err)
	}
	defer root.Close()
	if files, err = f.lacking(root, files); err != nil {
		return nil, err
	}
	failures := make([]error, len(files))
	var fetches errgroup.Group
	fetches.SetLimit(parallelOutputs)
	for i, file := range files {
		fetches.Go(func() error {
			query := query
			query.Path = file.Path
			failures[i] = saveOutput(root, file, func(out io.Writer) error { return c.History.Output(ctx, query, out) })
			if failures[i] != nil && !apierrors.IsNotFound(failures[i]) {
				return fmt.Errorf("save %q: %w", file.Path, failures[i])
			}
			return nil
		})
	}
	err = fetches.Wait()
	for _, failure := range failures {
		if apierrors.IsNotFound(failure) {
			gone = append(gone, failure.Error())
		}
	}
	return gone, err
}

// lacking returns the files that the folder does not have yet. It fails if one would replace another, unasked.
func (f *outputFetch) lacking(root *os.Root, files []history.Output) (lacking []history.Output, _ error) {
	for _, file := range files {
		if !filepath.IsLocal(file.Path) {
			return nil, fmt.Errorf("the server lists %q, which is no path within a folder", file.Path)
		}
		sum, err := sumOf(root, file.Path)
		switch {
		case errors.Is(err, fs.ErrNotExist), err == nil && sum != file.SHA256 && f.overwrite:
			lacking = append(lacking, file)
		case err != nil:
			return nil, fmt.Errorf("--to: %w", err)
		case sum != file.SHA256:
			return nil, fmt.Errorf("%s exists and differs, so nothing was saved; name another folder with --to, "+
				"or pass --overwrite", filepath.Join(root.Name(), file.Path))
		}
	}
	return lacking, nil
}

func sumOf(root *os.Root, name string) (string, error) {
	file, err := root.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, file)
	return hex.EncodeToString(sum.Sum(nil)), err
}

// saveOutput gives a file its name only once it is whole.
func saveOutput(root *os.Root, file history.Output, fetch func(io.Writer) error) error {
	if err := root.MkdirAll(filepath.Dir(file.Path), 0o755); err != nil {
		return err
	}
	partial := filepath.Join(filepath.Dir(file.Path), ".partial-"+rand.Text())
	out, err := root.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	defer func() { _ = root.Remove(partial) }() // It is gone after a success.
	sum := sha256.New()
	if err := cmp.Or(fetch(io.MultiWriter(out, sum)), out.Close()); err != nil {
		return err
	}
	if hex.EncodeToString(sum.Sum(nil)) != file.SHA256 {
		return errors.New("it is not the file that was listed; try again")
	}
	return root.Rename(partial, file.Path)
}
