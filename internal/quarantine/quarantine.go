// Package quarantine keeps one object that cannot be decoded from stopping the watch of all others.
//
// The API server stores such objects: v1alpha1 has no schema, and v1's lets a few values through
// that Go's types refuse, such as a port beyond 32 bits. Each is replaced, on its way in, by a
// stand-in with its metadata and the reason.
package quarantine

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	kubejson "k8s.io/apimachinery/pkg/util/json"
)

// annotation exists only in the operator's memory.
const annotation = "remora.ray.io/unreadable"

// Problem returns why an object could not be decoded, or nothing if it was.
func Problem(object metav1.Object) string { return object.GetAnnotations()[annotation] }

// screen returns an object's JSON, or a stand-in's if it would not decode into a copy of blank.
func screen(text json.RawMessage, blank runtime.Object) (screened json.RawMessage, replaced bool) {
	problem := decode(text, blank)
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
	if screened, err := json.Marshal(standIn); err == nil && decode(screened, blank) == nil {
		return screened, true
	}
	standIn.Status = nil
	screened, err := json.Marshal(standIn)
	return screened, err == nil
}

func decode(text []byte, blank runtime.Object) error {
	if mayHoldHugeExponent(text) {
		var tree any
		if err := json.Unmarshal(text, &tree); err != nil {
			return err
		}
		if path := findHugeQuantity(tree, "", false); path != "" {
			return fmt.Errorf("%s: the quantity's exponent is too large", path[1:])
		}
	}
	return kubejson.Unmarshal(text, blank.DeepCopyObject())
}

// hugeExponent finds what may be a quantity such as 1e-999999999, whose parsing would take hours.
var hugeExponent = regexp.MustCompile(`[0-9.][eE][+-]?0*[1-9][0-9]{2,}\s*$`)

// mayHoldHugeExponent spares most of a document the pattern, which costs more than decoding does.
func mayHoldHugeExponent(document []byte) bool {
	for text := range bytes.SplitSeq(document, []byte(`"`)) {
		text = bytes.TrimSpace(text)
		if digits := len(text) - len(bytes.TrimRight(text, "0123456789")); digits >= 3 && hugeExponent.Match(text) {
			return true
		}
	}
	return false
}

var quantityKeys = []string{
	"limits", "requests", "overhead", "size", "sizeLimit", "divisor", "desiredCPU", "desiredMemory", "desiredGPU", "desiredTPU",
}

func findHugeQuantity(value any, path string, isQuantity bool) string {
	switch value := value.(type) {
	case string:
		if isQuantity && hugeExponent.MatchString(value) {
			return path
		}
	case []any:
		for i, child := range value {
			if found := findHugeQuantity(child, fmt.Sprintf("%s[%d]", path, i), false); found != "" {
				return found
			}
		}
	case map[string]any:
		var first string
		for key, child := range value {
			found := findHugeQuantity(child, path+"."+key, isQuantity || slices.Contains(quantityKeys, key))
			if found != "" && (first == "" || found < first) {
				first = found
			}
		}
		return first
	}
	return ""
}
