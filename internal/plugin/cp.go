package plugin

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/remotecommand"

	"github.com/remora-ray/remora/internal/user/pack"
	"github.com/remora-ray/remora/internal/user/podcopy"
)

func cpCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "cp SOURCE DESTINATION", Short: "Copy a file or a folder to or from a cluster's head",
		Long: `Copy a file or a folder to or from a cluster's head. One side is NAME:PATH or TYPE/NAME:PATH.

A destination that is a folder, or ends in a slash, gets the source under its own name. Write a local path that has a
colon with ./ before it.`,
		Example: `  kubectl ray cp data dev:/tmp/
  kubectl ray cp rayjob/train:/tmp/checkpoints ./checkpoints`,
		Args: argCount(2, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			source, destination := parsePlace(args[0]), parsePlace(args[1])
			switch {
			case args[0] == "" || args[1] == "":
				return usageError(cmd, errors.New("a path is empty"))
			case (source.object == "") == (destination.object == ""):
				return usageError(cmd, errors.New("one side must be local, and the other NAME:PATH"))
			}
			total, err := a.copyFiles(cmd.Context(), source, destination)
			if err != nil {
				return fmt.Errorf("copy %s: %w", args[0], err)
			}
			files := "files"
			if total.Files == 1 {
				files = "file"
			}
			a.Say("Copied %d %s (%s).", total.Files, files, pack.Size(total.Bytes))
			return nil
		},
	}
}

// A place is a path on an object's head, or without an object a local one.
type place struct{ object, path string }

func parsePlace(arg string) place {
	object, path, found := strings.Cut(arg, ":")
	if !found || object == "" || object[0] == '.' || filepath.IsAbs(arg) {
		return place{path: arg}
	}
	return place{object, path}
}

func (a *app) copyFiles(ctx context.Context, source, destination place) (none podcopy.Total, _ error) {
	c, ref, err := a.target(source.object+destination.object, withClusters...)
	if err != nil {
		return none, err
	}
	pod, err := a.choosePod(ctx, c, ref, &execFlags{})
	if err != nil {
		return none, err
	}
	copier := podcopy.Copier{Warn: a.Warn}
	copier.Exec = func(ctx context.Context, command []string, streams remotecommand.StreamOptions) error {
		return c.Exec(ctx, pod, "", command, streams)
	}
	a.Progress("Copying " + source.path + " to " + destination.path)
	defer a.Progress("")
	if source.object == "" {
		return copier.Upload(ctx, source.path, destination.path)
	}
	return copier.Download(ctx, source.path, destination.path)
}
