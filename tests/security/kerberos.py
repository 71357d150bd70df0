"""MIT's key distribution centre, on loopback."""

import os
import subprocess
import textwrap
from pathlib import Path

from rig import free_port, run, wait_for_port

from .setups import KERBEROS_MODULE, jaas

REALM, SERVICE = "KLAMM.TEST", "kafka/localhost"


class Realm:
    def __init__(self, folder: Path, *principals: str) -> None:
        self.folder, self.config, port = folder, folder / "krb5.conf", free_port()
        self.config.write_text(
            textwrap.dedent(f"""
            [libdefaults]
            default_realm = {REALM}
            default_ccache_name = FILE:{folder}/tickets
            dns_lookup_kdc = false
            dns_lookup_realm = false
            dns_canonicalize_hostname = false
            qualify_shortname = ""
            rdns = false
            udp_preference_limit = 1
            [kdcdefaults]
            kdc_listen = 127.0.0.1:{port}
            kdc_tcp_listen = 127.0.0.1:{port}
            [realms]
            {REALM} = {{
            kdc = 127.0.0.1:{port}
            database_name = {folder}/database
            key_stash_file = {folder}/stash
            }}
        """)
        )
        self.variables = {"KRB5_CONFIG": str(self.config), "KRB5_KDC_PROFILE": str(self.config)}
        self.java_option = f"-Djava.security.krb5.conf={self.config}"
        environment = {**os.environ, **self.variables}
        run("kdb5_util", "create", "-s", "-P", "master", env=environment)
        commands = "".join(
            f"addprinc -randkey {it}\nktadd -k {self.keytab(it)} {it}\n" for it in (SERVICE, *principals)
        )
        run("kadmin.local", stdin=commands, env=environment)
        self._process = subprocess.Popen(["krb5kdc", "-n"], env=environment, stderr=subprocess.DEVNULL)
        wait_for_port("the KDC", port, 10)

    def keytab(self, principal: str) -> Path:
        return self.folder / f"{principal.replace('/', '_')}.keytab"

    def jaas(self, principal: str) -> str:
        keytab = {"useKeyTab": "true", "storeKey": "true", "keyTab": self.keytab(principal)}
        return jaas(KERBEROS_MODULE, **keytab, principal=f"{principal}@{REALM}")

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
