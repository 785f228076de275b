package store

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"github.com/remora-ray/remora/internal/model/history"
)

// content has a part of the least size for each letter.
func content(letters string) (data []byte) {
	for _, letter := range []byte(letters) {
		data = append(data, bytes.Repeat([]byte{letter}, history.MinPart)...)
	}
	return data
}

func partsOf(letters string) (parts []history.Part) {
	for _, letter := range letters {
		parts = append(parts, history.PartOf(content(string(letter))))
	}
	return parts
}

func digestOf(letters string) string { return history.DigestOf(partsOf(letters)) }

// upload asks first, and returns the letters that it then had to send.
func upload(t tester, s *Store, tenant Tenant, letters string) (sent string, _ error) {
	request, next := history.Upload{Parts: partsOf(letters)}, ""
	for range 2 + len(letters) { // Each part may turn out to be lost.
		reply, err := s.Upload(t.Context(), tenant, request, bytes.NewReader(content(next)))
		if sent += next; err == nil && reply.AddedBytes != int64(len(content(next))) {
			t.Fatalf("after %q was sent, the reply is %+v", next, reply)
		}
		if request.Sent, next = reply.Missing, ""; err != nil || len(reply.Missing) == 0 {
			return sent, err
		}
		for _, i := range request.Sent {
			next += letters[i : i+1]
		}
	}
	t.Fatalf("%q is still missing after %q", next, sent)
	return sent, nil
}

func wantSent(t tester, s *Store, tenant Tenant, letters, want string) {
	t.Helper()
	if sent, err := upload(t, s, tenant, letters); err != nil || sent != want {
		t.Fatalf("%q took %q, %v; want %q", letters, sent, err, want)
	}
}

func hasPackage(t tester, s *Store, tenant Tenant, letters string) bool {
	t.Helper()
	var got bytes.Buffer
	found, err := s.Package(t.Context(), tenant, digestOf(letters))
	if err == nil {
		err = found.Copy(t.Context(), &got)
	}
	if errors.Is(err, ErrNotFound) {
		return false
	}
	if err != nil || !bytes.Equal(got.Bytes(), content(letters)) || found.Size != int64(got.Len()) {
		t.Fatalf("%q reads as %d of %d bytes: %v", letters, got.Len(), found.Size, err)
	}
	return true
}

func wantPackages(t tester, s *Store, tenant Tenant, want map[string]bool) {
	t.Helper()
	for letters, kept := range want {
		if hasPackage(t, s, tenant, letters) != kept {
			t.Fatalf("%q is kept: %t", letters, !kept)
		}
	}
}

func jobWith(letters string) JobPackages {
	return JobPackages{Refs: []history.Ref{{Digest: digestOf(letters)}}}
}

// finish leaves only a run in history that names a package.
func finish(t tester, s *Store, tenant Tenant, letters string) {
	job := jobWith(letters)
	job.Gone = true
	s.SeeJob(tenant.Namespace, types.UID(letters), job)
	check(t, s.PutRun(t.Context(), tenant, &history.Run{ID: types.UID(letters)}))
}

func tidyAfter(t tester, s *Store, retention Retention, pause time.Duration) {
	t.Helper()
	time.Sleep(pause)
	check(t, s.Tidy(t.Context(), retention, time.Now()))
}

func withSize(size int64) Retention {
	retention := keepAll
	retention.MaxSize = size
	return retention
}

func TestATenantSendsEachPartOnceAndSharesNone(t *testing.T) {
	bucket, err := OpenBucket(t.Context(), "file://"+t.TempDir())
	check(t, err)
	s, err := Open(t.Context(), bucket)
	check(t, err)
	wantSent(t, s, team, "abcabcd", "abcd")
	s, err = Open(t.Context(), bucket)
	check(t, err)
	wantSent(t, s, team, "abcabcd", "")
	wantSent(t, s, team, "aXc", "X")
	wantPackages(t, s, team, map[string]bool{"abcabcd": true, "aXc": true, "abc": false})
	for _, other := range []Tenant{{"other", "uid-2"}, {team.Namespace, "made-again"}} {
		wantPackages(t, s, other, map[string]bool{"aXc": false})
		wantSent(t, s, other, "aXc", "aXc")
	}
}

func TestOtherBytesAreNotStoredUnderAHash(t *testing.T) {
	m := newMemory()
	s := m.open(t)
	for _, body := range [][]byte{content("b"), content("a")[1:]} {
		claim := history.Upload{Parts: partsOf("a"), Sent: []int{0}}
		_, err := s.Upload(t.Context(), team, claim, bytes.NewReader(body))
		if !errors.Is(err, ErrBadPart) || len(m.keys("")) > 0 {
			t.Fatalf("the error is %v, and the keys %q", err, m.keys(""))
		}
	}
}

func TestAnUploadMendsADamagedPackage(t *testing.T) {
	m := newMemory()
	s := m.open(t)
	wantSent(t, s, team, "ab", "ab")
	m.damage(m.keys(partsOf("b")[0].Hash)[0], func(data []byte) []byte { return append(data[1:], 0) })
	wantPackages(t, s, team, map[string]bool{"ab": false})
	wantSent(t, s, team, "ab", "b")
	wantPackages(t, s, team, map[string]bool{"ab": true})
}

func TestAPackageIsKeptAsLongAsItsRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMemory()
		s := m.open(t)
		for _, letters := range []string{"xa", "xb", "xc", "xd"} {
			_, err := upload(t, s, team, letters)
			check(t, err)
		}
		s.SeeJob(team.Namespace, "waits", jobWith("xa"))
		s.SeeJob("other", "stranger", jobWith("xd"))
		finish(t, s, team, "xb")
		tidyAfter(t, s, keepAll, packageGrace-time.Second)
		check(t, s.Renew(t.Context(), team, digestOf("xc")))

		s = m.open(t)
		s.SeeJob(team.Namespace, "waits", jobWith("xa"))
		tidyAfter(t, s, keepAll, time.Minute)
		wantPackages(t, s, team, map[string]bool{"xa": true, "xb": true, "xc": true, "xd": false})
		tidyAfter(t, s, keepAll, packageGrace)
		wantPackages(t, s, team, map[string]bool{"xa": true, "xb": true, "xc": false})
		tidyAfter(t, s, keepAll, keepAll.MaxAge)
		tidyAfter(t, s, keepAll, tidyInterval)
		wantPackages(t, s, team, map[string]bool{"xa": true, "xb": false})
		if err := s.Renew(t.Context(), team, digestOf("xb")); !errors.Is(err, ErrNotFound) || len(m.keys("")) != 3 {
			t.Errorf("the renewal gives %v, and the keys are %q", err, m.keys(""))
		}
	})
}

func TestSizeRetentionSparesWhatAnUnfinishedJobNeeds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newMemory().open(t)
		for _, letters := range []string{"a", "b", "c"} {
			wantSent(t, s, team, letters, letters)
			finish(t, s, team, letters)
			tidyAfter(t, s, keepAll, packageGrace)
		}
		s.SeeJob(team.Namespace, "waits", jobWith("a"))
		const each = history.MinPart + blockSize
		if tidyAfter(t, s, keepAll, 0); s.Size() != 3*each+3*blockSize {
			t.Errorf("the size is %d", s.Size())
		}
		tidyAfter(t, s, withSize(2*each*keptDivisor), 0)
		wantPackages(t, s, team, map[string]bool{"a": true, "b": false, "c": true})
		writeLog(t, s, string(noise(2*each*keptDivisor-2*each)))
		tidyAfter(t, s, withSize(2*each*keptDivisor), 0) // The package is older than the log.
		wantPackages(t, s, team, map[string]bool{"a": true, "c": false})
		tidyAfter(t, s, withSize(1), 0)
		wantPackages(t, s, team, map[string]bool{"a": true})
	})
}

func TestAnUploadPastALimitIsRefusedBeforeItIsSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, retention := newMemory().open(t), withSize(8<<20)
		wantFull := func(tenant Tenant, letters, want string) {
			t.Helper()
			sent, err := upload(t, s, tenant, letters)
			if full, is := errors.AsType[FullError](err); !is || sent != "" || !strings.Contains(string(full), want) {
				t.Fatalf("%q was sent, and the error is %v", sent, err)
			}
		}
		tidyAfter(t, s, retention, 0)
		const nearlyAll = "abcdefghijklmno"
		wantSent(t, s, team, nearlyAll, nearlyAll)
		wantFull(team, "aXY", "1.0 MiB in a namespace")
		wantSent(t, s, team, nearlyAll, "")
		for _, name := range []string{"b", "c", "d"} {
			wantSent(t, s, Tenant{name, "uid"}, nearlyAll, nearlyAll)
		}
		wantFull(Tenant{"e", "uid"}, "abcd", "4.0 MiB in all namespaces")
		finish(t, s, team, nearlyAll)
		tidyAfter(t, s, retention, packageGrace)
		wantSent(t, s, team, "aXY", "XY")
	})
}

// Whatever lands late, and wherever the server is killed, a package that was acknowledged stays while its job waits.
func TestAcknowledgedPackagesSurviveFaults(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			m, waiting := newMemory(), map[string]bool{}
			s := m.open(t)
			t.Repeat(map[string]func(*rapid.T){
				"upload": func(t *rapid.T) {
					letters := rapid.SampledFrom([]string{"a", "ab", "b"}).Draw(t, "letters")
					if _, err := upload(t, s, team, letters); err == nil {
						s.SeeJob(team.Namespace, types.UID(letters), jobWith(letters))
						waiting[letters] = true
					}
				},
				"delete the jobs": func(*rapid.T) {
					for letters := range waiting {
						s.SeeJob(team.Namespace, types.UID(letters), JobPackages{Gone: true})
					}
					clear(waiting)
				},
				"tidy": func(t *rapid.T) {
					for range 2 {
						time.Sleep(packageGrace)
						_ = s.Tidy(t.Context(), keepAll, time.Now())
					}
				},
				"fault": func(t *rapid.T) {
					m.set(rapid.SampledFrom([]faults{
						{}, {deletions: true, late: true}, {deletions: true, deletionsAfter: 1, late: true},
						{writes: true, late: true},
					}).Draw(t, "faults"))
				},
				"land": func(t *rapid.T) { m.landLate(rapid.IntRange(0, 5).Draw(t, "which")) },
				"restart": func(t *rapid.T) {
					time.Sleep(time.Second)
					s = m.open(t)
					for _, letters := range slices.Sorted(maps.Keys(waiting)) {
						s.SeeJob(team.Namespace, types.UID(letters), jobWith(letters))
					}
				},
				"": func(t *rapid.T) { wantPackages(t, s, team, waiting) },
			})
		})
	})
}
