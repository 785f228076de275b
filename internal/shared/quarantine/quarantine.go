// Package quarantine keeps one object that cannot be decoded from stopping the watch of all others.
//
// The API server stores such objects: v1alpha1 has no schema, and v1's lets a few values through
// that Go's types refuse, such as a port beyond 32 bits. Each is replaced, on its way in, by a
// stand-in with its metadata, the reason, and its status if that can be decoded. Controllers meet one
// as a *kube.UnreadableError.
package quarantine

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	kubejson "k8s.io/apimachinery/pkg/util/json"
)

// annotation exists only in the reader's memory. The API server refuses a key with a space, so no
// stored object can have it.
const annotation = "remora.ray.io/not readable"

// Problem returns why an object could not be decoded, or nothing if it was.
func Problem(object metav1.Object) string { return object.GetAnnotations()[annotation] }

// screen returns an object's JSON, or a stand-in's if it would not decode into a copy of blank.
func screen(text json.RawMessage, blank runtime.Object) (screened json.RawMessage, replaced bool) {
	problem := Decode(text, blank.DeepCopyObject())
	if problem == nil {
		return text, false
	}
	var standIn struct {
		metav1.TypeMeta
		Metadata metav1.ObjectMeta `json:"metadata"`
		Status   json.RawMessage   `json:"status,omitempty"`
	}
	if kubejson.Unmarshal(text, &standIn) != nil {
		return text, false
	}
	metav1.SetMetaDataAnnotation(&standIn.Metadata, annotation, problem.Error())
	if screened, err := json.Marshal(standIn); err == nil && Decode(screened, blank.DeepCopyObject()) == nil {
		return screened, true
	}
	standIn.Status = nil
	screened, err := json.Marshal(standIn)
	return screened, err == nil
}

// Decode reads an object's JSON, unless it holds a quantity that would take too long to parse or print.
func Decode(text []byte, into any) error {
	if mayHoldHugeQuantity(text) {
		var tree any
		if err := json.Unmarshal(text, &tree); err != nil {
			return err
		}
		if path := findHugeQuantity(tree, "", false); path != "" {
			return fmt.Errorf("%s: the quantity has too many digits, or too large an exponent", path[1:])
		}
	}
	return kubejson.Unmarshal(text, into)
}

func mayHoldHugeQuantity(document []byte) bool {
	for text := range bytes.SplitSeq(document, []byte(`"`)) {
		if isHuge(text) {
			return true
		}
	}
	return false
}

// huge matches a quantity such as 1e-999999999, whose parsing would take hours. It must let through all
// else that Kubernetes accepts, so it is laxer than rayspec.ParseAmount.
var huge = regexp.MustCompile(`^[+-]?(?:[0-9.]{64}|[0-9.]*[eE][+-]?0*[1-9][0-9]{2,}$)`)

func isHuge(text []byte) bool {
	text = bytes.TrimSpace(text)
	// Trying the pattern on every string would cost more than the decoding.
	return len(text) > 0 && strings.IndexByte("+-.0123456789eE", text[0]) >= 0 && huge.Match(text)
}

var quantityKeys = []string{
	"limits", "requests", "overhead", "size", "sizeLimit", "divisor",
	"desiredCPU", "desiredMemory", "desiredGPU", "desiredTPU",
}

func findHugeQuantity(value any, path string, isQuantity bool) string {
	switch value := value.(type) {
	case string:
		if isQuantity && isHuge([]byte(value)) {
			return path
		}
	case []any:
		for i, child := range value {
			if found := findHugeQuantity(child, fmt.Sprintf("%s[%d]", path, i), false); found != "" {
				return found
			}
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) { // In order, so that the message is stable.
			found := findHugeQuantity(value[key], path+"."+key, isQuantity || slices.Contains(quantityKeys, key))
			if found != "" {
				return found
			}
		}
	}
	return ""
}
