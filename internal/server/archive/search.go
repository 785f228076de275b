package archive

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/server/store"
)

const (
	maxPattern = 1000
	// matchContext is how much of a long line is shown on each side of a match.
	matchContext = 400
)

var errEnough = errors.New("enough matches")

// Search finds lines in all the logs of one attempt, or of all.
func (r *Run) Search(ctx context.Context, query history.Query) (history.Matches, error) {
	found := history.Matches{Matches: []history.Match{}}
	pattern, err := compile(query)
	if err != nil {
		return found, apierrors.NewBadRequest("pattern: " + err.Error())
	}
	err = r.eachLogs(ctx, query.Attempt, func(l *logs) error {
		if l.missingFiles() != "" {
			found.Gaps++
		}
		for _, path := range l.paths {
			first := history.Match{Attempt: l.Number, Path: path, Line: 1}
			file := &fileSearch{pattern: pattern, found: &found, next: first}
			gaps, err := l.readAsFile(ctx, path, file.write)
			if found.Gaps += gaps; err == nil {
				err = file.search(file.unfinished)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	if found.More = errors.Is(err, errEnough); found.More {
		return found, nil
	}
	return found, err
}

func compile(query history.Query) (*regexp.Regexp, error) {
	expression, flags := query.Pattern, "(?m)"
	if expression == "" || len(expression) > maxPattern {
		return nil, fmt.Errorf("it must have from 1 to %d bytes", maxPattern)
	}
	if !query.Regexp {
		expression = regexp.QuoteMeta(expression)
	}
	if _, err := regexp.Compile(expression); err != nil { // So that the error quotes none of our flags.
		return nil, err
	}
	if query.IgnoreCase {
		flags = "(?mi)"
	}
	return regexp.Compile(flags + expression)
}

// fileSearch searches a file that comes in pieces.
type fileSearch struct {
	pattern *regexp.Regexp
	found   *history.Matches
	// next is where the next line is.
	next       history.Match
	unfinished []byte
}

func (s *fileSearch) write(piece []byte) error {
	text := append(s.unfinished, piece...) //nolint:gocritic // It is assigned below.
	end := bytes.LastIndexByte(text, '\n') + 1
	if len(text)-end > store.MaxChunk { // A line without end is searched in parts.
		end = len(text)
	}
	err := s.search(text[:end])
	s.unfinished = slices.Delete(text, 0, end)
	return err
}

func (s *fileSearch) search(text []byte) error {
	for line := range bytes.Lines(text) {
		content, ended := bytes.CutSuffix(line, []byte{'\n'})
		if !bytes.HasPrefix(content, gapStart) {
			if err := s.match(bytes.TrimSuffix(content, []byte{'\r'})); err != nil {
				return err
			}
		}
		if ended {
			s.next.Line++
		}
	}
	return nil
}

// gapStart begins the line that stands for a gap, which is counted and not searched.
var gapStart = []byte(strings.TrimSuffix(history.GapLine(""), "]\n"))

func (s *fileSearch) match(line []byte) error {
	at := s.pattern.FindIndex(line)
	if at == nil {
		return nil
	}
	if len(s.found.Matches) == history.MaxListed {
		return errEnough
	}
	match, start := s.next, max(0, at[0]-matchContext)
	end := min(len(line), start+3*matchContext)
	if match.Text = strings.ToValidUTF8(string(line[start:end]), "?"); start > 0 {
		match.Text = "..." + match.Text
	}
	if end < len(line) {
		match.Text += "..."
	}
	s.found.Matches = append(s.found.Matches, match)
	return nil
}
