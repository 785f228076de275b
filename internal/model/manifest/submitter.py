"""Submits a job through Ray's SDK, at most once, and prints its log."""
import asyncio, json, os, signal, subprocess, sys, time, urllib.error, urllib.parse, urllib.request

signal.signal(signal.SIGTERM, lambda *_: os._exit(143))  # PID 1 has no default handler
env = os.environ
for name in ("RAY_ADDRESS", "RAY_API_SERVER_ADDRESS"):  # these would override the address below
    env.pop(name, None)
from ray.job_submission import JobSubmissionClient

ADDRESS, ID = "http://" + env["RAY_DASHBOARD_ADDRESS"], env["RAY_JOB_SUBMISSION_ID"]
JOB = "/api/jobs/" + urllib.parse.quote(ID, safe="")
OWNER = "remora.ray.io/rayjob-uid"
ENDED = {"SUCCEEDED": "SUCC -- Job '%s' succeeded", "FAILED": "FAIL -- Job '%s' failed: ", "STOPPED": "INFO -- Job '%s' was stopped"}


def fail(text):
    sys.exit("ERROR -- " + text)


def read(path):
    try:
        with open(path) as file:
            return file.read().strip()
    except OSError:
        return ""


def option(name, parse=json.loads):
    return parse(env[name]) if env.get(name) else None


def headers():
    token = env.get("RAY_AUTH_TOKEN") or read(env.get("RAY_AUTH_TOKEN_PATH", "/var/run/secrets/ray.io/serviceaccount/token"))
    token = token.strip()
    if not token.isprintable():  # urllib's own error would quote it
        fail("the token holds a line break or another control character")
    return {**({"Authorization": "Bearer " + token} if token else {}), **(option("RAY_JOB_HEADERS") or {})}


def release():
    return read(env["REMORA_RELEASE_FILE"])


def ask(path):
    """Returns Ray's answer, or None for 404. Waits for the dashboard: without limit while held."""
    since = time.monotonic()
    while True:
        try:
            with urllib.request.urlopen(urllib.request.Request(ADDRESS + path, headers=headers()), timeout=30) as reply:
                return json.load(reply)
        except Exception as error:
            code = getattr(error, "code", None)
            if code == 404:
                return None
            if code in (401, 403) and not headers():
                fail("the token is missing: RAY_AUTH_TOKEN is not set (HTTP %d)" % code)
            if code in (401, 403):
                fail("the dashboard refused the token in RAY_AUTH_TOKEN (HTTP %d)" % code)
            if not release():
                since = time.monotonic()
            if time.monotonic() - since > 600:
                fail("the dashboard has not answered for 10 minutes: %s" % error)
        time.sleep(0.5)


def find():
    """Returns this submitter's job, or None if Ray has none with its ID."""
    job, owner = ask(JOB), (option("REMORA_METADATA_JSON") or {}).get(OWNER)
    if job and owner and (job.get("metadata") or {}).get(OWNER) != owner:
        fail("the cluster already has another job with the ID '%s'" % ID)
    return job


def client():
    return JobSubmissionClient(ADDRESS, headers=headers())


def send():
    if env.get("REMORA_SHELL_COMMAND"):
        subprocess.run(["/bin/bash", "-ce", 'eval "$REMORA_SHELL_COMMAND"'], check=True)
        return
    options = {
        "runtime_env": option("REMORA_RUNTIME_ENV_JSON"),
        "metadata": option("REMORA_METADATA_JSON"),
        "entrypoint_num_cpus": option("REMORA_ENTRYPOINT_NUM_CPUS", float),
        "entrypoint_num_gpus": option("REMORA_ENTRYPOINT_NUM_GPUS", float),
        "entrypoint_resources": option("REMORA_ENTRYPOINT_RESOURCES"),
    }
    given = {name: value for name, value in options.items() if value is not None}
    client().submit_job(entrypoint=env["REMORA_ENTRYPOINT"], submission_id=ID, **given)


def submit():
    print("INFO -- Waiting for the cluster to be ready for job '%s'." % ID)
    failures = []
    while not find():
        session = release()
        if not session:
            time.sleep(0.3)
            continue
        if session.startswith("session_") and (ask("/api/version") or {}).get("session_name") != session:
            fail("the head that job '%s' belongs to is gone" % ID)
        if len(failures) == 5:
            fail("could not submit job '%s': %s" % (ID, failures[-1]))
        try:
            send()
            print("SUCC -- Job '%s' submitted successfully" % ID)
            return
        except (OSError, RuntimeError) as error:  # Ray may have taken the job all the same
            failures.append(error)
            time.sleep(len(failures))
        except Exception as error:
            if not find():
                fail("could not submit job '%s': %s" % (ID, error))
    print("INFO -- Job '%s' has already been submitted, tailing logs." % ID)


class Log:
    printed, lines, end = 0, 0, ""

    def write(self, text, offset):
        """Prints what is new of a text that starts at this offset of the log."""
        text = text[max(0, self.printed - offset):]
        sys.stdout.write(text)
        self.printed, self.lines, self.end = self.printed + len(text), self.lines + text.count("\n"), (self.end + text)[-1:]

    def warn(self, text):
        print(("" if self.end in "\n" else "\n") + "WARN -- " + text)
        self.end = ""

    async def tail(self):
        received = 0  # every connection starts again from the first line
        async for text in client().tail_job_logs(ID):
            self.write(text, received)
            received += len(text)

    def finish(self):
        """The stream also closes at a byte that is not UTF-8, or when the driver's node goes."""
        if self.printed > 16 << 20:  # Ray would read all of it into the head's memory
            return self.warn("The end of the log may be missing: it is too large to be read again")
        try:
            self.write(client().get_job_logs(ID), 0)
        except Exception as error:
            self.warn("The end of the log may be missing: " + str(error).partition("\n")[0][:200])


def follow(log):
    tries_since_end = 0
    while True:
        try:
            asyncio.run(log.tail())
            complete = True
        except Exception:
            complete = False
        job = find() or fail("Ray no longer knows job '%s'" % ID)
        if job["status"] in ENDED:
            tries_since_end += 1
            if complete or tries_since_end == 3:
                log.finish()
                return job
        time.sleep(1)


submit()
log = Log()
try:
    job = follow(log)
finally:
    if log.printed + 40 * log.lines >= 10 << 20:  # the runtime stamps each line
        log.warn("The log has %d lines. Its start may be missing here: a node keeps 10 MiB by default." % log.lines)
print(ENDED[job["status"]] % ID + ((job.get("message") or "") if job["status"] == "FAILED" else ""))
