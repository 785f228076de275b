package raystatus

import (
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestConditionsMendWhatTheAPIServerWouldRefuse(t *testing.T) {
	var list []metav1.Condition
	Conditions{List: &list, Now: time.Now()}.Set("Ready", false, "not a reason!", strings.Repeat("é", MaxMessage))
	if got := list[0]; got.Reason != "Unknown" || len(got.Message) > MaxMessage || !utf8.ValidString(got.Message) {
		t.Errorf("reason %q, and a message of %d bytes", got.Reason, len(got.Message))
	}
}
