#!/bin/bash
# The end of each of the package's four scripts, after system.sh. dpkg says which one is running.

# A venv that install.sh made is moved here, and put back if the package fails to install.
SET_ASIDE=$VENV.before-package

case $DPKG_MAINTSCRIPT_NAME:$1 in
    preinst:install)
        check_root_lasts
        stop_service
        [[ ! -e $VENV/bin/pip ]] || mv -T "$VENV" "$SET_ASIDE"
        ;;
    preinst:upgrade)
        check_root_lasts
        ;;
    postinst:configure | postinst:abort-remove)
        remove_files_of_0_2
        rm -rf "$SET_ASIDE"
        add_user_and_settings
        # A mistake in the settings must not leave apt stuck.
        start_service || true
        ;;
    prerm:remove)
        stop_service
        ;;
    postrm:abort-install)
        if [[ -e $SET_ASIDE ]]; then
            remove_venv
            mv -T "$SET_ASIDE" "$VENV"
            systemctl enable --now pedcue.service
        fi
        ;;
    postrm:remove)
        remove_venv
        ;;
    postrm:purge)
        purge
        ;;
esac
