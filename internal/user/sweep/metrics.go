package sweep

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/user/past"
)

const (
	// MetricsFile is the output whose values are shown beside a job's parameters.
	MetricsFile = "metrics.json"

	maxMetricsSize = 1 << 20
	// metricsTimeout outlasts the server's wait for the outputs of a job that has just ended.
	metricsTimeout = history.OutputsTimeout + 15*time.Second
	parallelReads  = 4
)

// Metrics returns the values in each finished job's MetricsFile, and a warning for what could not be read.
func Metrics(ctx context.Context, c *past.Client, jobs []*rayv1.RayJob) (metrics []map[string]any, warnings []string) {
	metrics = make([]map[string]any, len(jobs))
	problems := make([]string, len(jobs))
	reads, reading := errgroup.WithContext(ctx)
	reads.SetLimit(parallelReads)
	for i, job := range jobs {
		if job.Annotations[rayv1.AnnotationOutputs] == "" || !job.Status.JobDeploymentStatus.Finished() {
			continue
		}
		reads.Go(func() error {
			text, problem, err := readMetrics(reading, c, job)
			if text != nil {
				var parseErr error
				if metrics[i], parseErr = parseMetrics(text); parseErr != nil {
					problem = parseErr.Error()
				}
			}
			if problem != "" {
				problems[i] = fmt.Sprintf("no %s is shown for %s: %s", MetricsFile, job.Name, problem)
			}
			return err
		})
	}
	err := reads.Wait()
	warnings = slices.DeleteFunc(problems, func(problem string) bool { return problem == "" })
	if err != nil {
		warnings = append(warnings, "some metrics could not be read: "+err.Error())
	}
	return metrics, warnings
}

// readMetrics returns nil for a job without the file. A problem is this job's alone, and an error the server's.
func readMetrics(ctx context.Context, c *past.Client, job *rayv1.RayJob) (text []byte, problem string, _ error) {
	query := history.Query{Namespace: job.Namespace, Run: job.UID}
	outputs, err := past.Within(ctx, metricsTimeout, c.Outputs, query)
	i := slices.IndexFunc(outputs.Files, func(file history.Output) bool { return file.Path == MetricsFile })
	switch succeeded := job.Status.Result() == rayv1.ResultSucceeded; {
	case apierrors.IsNotFound(err) && succeeded:
		return nil, err.Error(), nil
	case err != nil && !apierrors.IsNotFound(err):
		return nil, "", err
	case i < 0 && succeeded:
		return nil, strings.Join(outputs.Missing, " "), nil
	case i < 0:
		return nil, "", nil
	case outputs.Files[i].Size > maxMetricsSize:
		return nil, "it has more than 1 MiB", nil
	}
	query.Attempt, query.Path = outputs.Attempt, MetricsFile
	text, err = past.Within(ctx, metricsTimeout, func(ctx context.Context, query history.Query) ([]byte, error) {
		file := bytes.NewBuffer([]byte{})
		if err := c.Output(ctx, query, file); err != nil {
			return nil, err
		}
		return file.Bytes(), nil
	}, query)
	return text, "", err
}

// stringOrNonNumber finds the words that Python writes for a loss that has diverged, which JSON lacks.
var stringOrNonNumber = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|NaN|-?Infinity`)

// parseMetrics returns an object's numbers, strings and booleans. Numbers keep their digits.
func parseMetrics(text []byte) (metrics map[string]any, _ error) {
	text = stringOrNonNumber.ReplaceAllFunc(text, func(word []byte) []byte {
		if word[0] == '"' {
			return word
		}
		return []byte(`"` + string(word) + `"`)
	})
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if !json.Valid(text) || decoder.Decode(&metrics) != nil {
		return nil, errors.New("it is not one JSON object")
	}
	maps.DeleteFunc(metrics, func(_ string, value any) bool {
		switch value.(type) {
		case json.Number, string, bool:
			return false
		}
		return true
	})
	return metrics, nil
}
