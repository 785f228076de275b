package plugin

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/user/ops"
)

func historyLogsCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "logs NAME|TYPE/NAME [PATH]", Aliases: []string{"log"}, Short: "List a run's log files, or print one",
		Long: "List the log files of a run's pods, or print one. The end of a path is enough if it is unique.\n" +
			"For a job's own output, see \"kubectl ray job logs\".",
		Example: `  kubectl ray history logs train
  kubectl ray history logs train gcs_server.out --attempt 1`,
		Args: argCount(1, 2),
	}
	return a.onRun(cmd, func(ctx context.Context, c *ops.Client, run *history.Run, query history.Query) error {
		a.noteSharedCluster(run)
		files, err := c.History.Files(ctx, query)
		switch {
		case err != nil:
			return err
		case cmd.Flags().NArg() == 1 && len(files) == 0:
			a.Say("History has no log files of %s.", refOfRun(run))
			return nil
		case cmd.Flags().NArg() == 1:
			return a.printTable([]string{"ATTEMPT", "PATH", "BYTES", "WHOLE"}, fileRows(files), false, false)
		}
		file, err := pickFile(files, cmd.Flags().Arg(1))
		if err != nil {
			return err
		}
		query.Attempt, query.Path = file.Attempt, file.Path
		out := &logPrinter{app: a}
		_, err = c.History.Log(ctx, query, out, out.missing)
		return err
	})
}

func fileRows(files []history.File) (rows []row) {
	for _, file := range files {
		whole := map[bool]string{true: "yes", false: "no"}[file.Whole]
		rows = append(rows, row{cells: map[string]string{
			"ATTEMPT": count(file.Attempt), "PATH": file.Path, "BYTES": count(file.Size), "WHOLE": whole,
		}})
	}
	return rows
}

// noteSharedCluster says where the other files are of a job that has only its driver's log.
func (a *app) noteSharedCluster(run *history.Run) {
	if i := slices.IndexFunc(run.Attempts, func(attempt history.Attempt) bool { return attempt.Shared }); i >= 0 {
		a.Say("%s has only its own log. The other files are those of raycluster/%s.",
			refOfRun(run), run.Attempts[i].Cluster)
	}
}

// fullPath names a file among those of all attempts.
func fullPath(attempt int32, path string) string { return fmt.Sprintf("attempt-%d/%s", attempt, path) }

// pickFile returns the one file whose full path ends in these names.
func pickFile(files []history.File, end string) (history.File, error) {
	files = slices.DeleteFunc(files, func(file history.File) bool {
		return !strings.HasSuffix("/"+fullPath(file.Attempt, file.Path), "/"+end)
	})
	switch len(files) {
	case 0:
		return history.File{}, fmt.Errorf("the run has no log file %q; leave PATH out to list them", end)
	case 1:
		return files[0], nil
	}
	var paths []string
	for _, file := range files[:min(len(files), maxRows)] {
		paths = append(paths, oneLine(fullPath(file.Attempt, file.Path)))
	}
	return history.File{}, fmt.Errorf("%q fits %d files. Give more of the path, as in:\n  %s",
		end, len(files), strings.Join(paths, "\n  "))
}

func historySearchCommand(a *app) *cobra.Command {
	var isRegexp, ignoreCase bool
	cmd := &cobra.Command{
		Use: "search NAME|TYPE/NAME PATTERN", Aliases: []string{"grep"}, Short: "Find lines in all of a run's logs",
		Long: "Print each line that has the text, as attempt-N/PATH:LINE:text. Exit with 1 if there is none.",
		Example: `  kubectl ray history search train Traceback
  kubectl ray history search train -iE 'cuda.*error'`,
		Args: argCount(2, 2),
		PreRunE: func(cmd *cobra.Command, args []string) error {
			if args[1] == "" {
				return usageError(cmd, errors.New("PATTERN must not be empty"))
			}
			if _, err := regexp.Compile(args[1]); isRegexp && err != nil {
				return usageError(cmd, fmt.Errorf("PATTERN, with --regexp: %w", err))
			}
			return nil
		},
	}
	cmd.Flags().BoolVarP(&isRegexp, "regexp", "E", false, "Take PATTERN as a regular expression, in RE2's syntax")
	cmd.Flags().BoolVarP(&ignoreCase, "ignore-case", "i", false, "Match upper and lower case alike")
	output := formatFlag(cmd, "json")
	return a.onRun(cmd, func(ctx context.Context, c *ops.Client, run *history.Run, query history.Query) error {
		query.Pattern, query.Regexp, query.IgnoreCase = cmd.Flags().Arg(1), isRegexp, ignoreCase
		a.noteSharedCluster(run)
		found, err := c.History.Search(ctx, query)
		if err != nil {
			return err
		}
		if found.Matches = orEmpty(found.Matches); output.chosen == "json" {
			err = a.printJSON(found)
		} else {
			err = a.printMatches(found.Matches)
		}
		if found.More {
			a.Warn("the search stopped at its limit. Narrow it, or search the files of `history download`.")
		}
		if found.Gaps > 0 {
			a.Warn("the logs have %s, and what is missing there was not searched.", counted(found.Gaps, "gap"))
		}
		if err == nil && len(found.Matches) == 0 {
			return exitError(1)
		}
		return err
	})
}

func (a *app) printMatches(matches []history.Match) error {
	for _, match := range matches {
		line := fmt.Sprintf("%s:%d:%s", fullPath(match.Attempt, match.Path), match.Line, match.Text)
		line = strings.ReplaceAll(plain(strings.TrimRight(line, "\r\n")), "\n", " ")
		if _, err := fmt.Fprintln(a.out, line); err != nil {
			return err
		}
	}
	return nil
}
